"""What made a failed command pass, from the turns of its project. Pure."""

from collections.abc import Sequence

from msgspec import Struct

from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.hosts.calls import essence, essences, unlaunched
from claude_hooks.daemon.hosts.segment import Setback
from claude_hooks.daemon.memory.capture.task_text import overturned_in
from claude_hooks.daemon.memory.continuity.commands import folder_of, is_check, parts_of
from claude_hooks.daemon.memory.continuity.same_error import Failure
from claude_hooks.daemon.memory.continuity.variants import CUT, is_overriding, variant
from claude_hooks.daemon.memory.text.file_names import files_of
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.sentences import split_sentences
from claude_hooks.providers.memory.terms import terms

MOST_LATER = 12  # turns, after which a command that passes owes it to nothing that we know

_MOST_COMMANDS, _MOST_FILES = 2, 3
_TRIED_NEXT = 2  # a command that comes later than this is other work
_MOST_BETWEEN = 4  # past this many commands, nobody can tell which helped
_FEWEST_SHARED = 2
_COMMAND_CHARS, _REASON_CHARS = 110, 170
_FENCED = lazy_regex(r"(?s)```.*?(?:```|\Z)")
_PREPARING = lazy_regex(
    r"\b(?:install|add|sync|tidy|build|compile|generate|migrate|format|fmt)\b|[:-]fix\b|--write\b"
)
_NO_REMEDY = lazy_regex(r"git (?:add|commit|stash|push)\b|gh |curl |.* --get\b")
_TEST_FILE = lazy_regex(r"(?:^|/)test_[^/]*$|[._](?:test|spec)\.(?!json|ya?ml|toml)\w+$")
_FORCED_PUSH = lazy_regex(r"\bpush\b.* (?:-f\b|--force)")  # a fetch would only void its lease
_AS_ROOT = " That took sudo, which is for the user to allow."


class Cure(Struct, frozen=True):
    text: str
    turns: list[Turn]  # the one with the error, up to the one in which the command passed


def cure_for(failure: Failure, turns: Sequence[Turn]) -> Cure | None:
    """`turns` are oldest first. In a task only the error's last appearance counts."""
    if any(map(_FORCED_PUSH.search, failure.parts)):
        return None
    tried: list[Turn] = []
    for at, turn in reversed(list(enumerate(turns))):
        setback = setback_like(failure, turn)
        if setback and not any(turn.memory and _is_same_task(turn, one) for one in tried):
            tried.append(turn)
            cure = _cure(setback, turn, turns[at + 1 : at + 1 + MOST_LATER])
            if cure and not _was_just_tried(cure, failure):
                return cure
    return None


def setback_like(failure: Failure, turn: Turn) -> Setback | None:
    newest_first = reversed(_setbacks_of(turn))
    return next((s for s in newest_first if failure.is_like(Failure(s.command, s.error))), None)


def _was_just_tried(cure: Cure, failure: Failure) -> bool:
    return any(cure.text == f"`{part}` worked in its place." for part in failure.parts)


def _is_same_task(one: Turn, other: Turn) -> bool:
    return (one.session, one.memory) == (other.session, other.memory)


def _setbacks_of(turn: Turn) -> list[Setback]:
    """An older release noted less."""
    return turn.setbacks or [
        *(Setback(one.command, one.error, [], one.files, one.command) for one in turn.repairs),
        *(Setback(command, error) for command, error in turn.failing.items()),
    ]


def _cure(setback: Setback, turn: Turn, later: Sequence[Turn]) -> Cure | None:
    setback, turns = _until_variant(setback), [turn]
    for one in later:
        if setback.passed_as:
            break
        if not (carried := _carried_into(one, setback, turn)):
            return None
        setback, turns = carried, [*turns, one]
    if not setback.passed_as or _FORCED_PUSH.search(setback.passed_as):
        return None
    after = [one for one in later[len(turns) - 1 :] if _is_same_task(one, turns[-1])]
    if setback.edited and turns[-1].key in overturned_in(after):
        return None  # the command passed, and the user found the change wrong all the same
    text = _what_helped(setback, turns[-1])
    return Cure(text + (_AS_ROOT if "`sudo " in text else ""), turns) if text else None


def _until_variant(setback: Setback) -> Setback:
    """Ended at one of the next commands, if that did the same in another way before any edit."""
    unedited = setback.followed_by[: setback.unedited] if setback.edited else setback.followed_by
    for command in [one for one in unedited if parts_of(one)][:_TRIED_NEXT]:
        if variant(setback.command, command):
            between = unedited[: unedited.index(command)]
            return Setback(setback.command, setback.error, between, passed_as=command)
    return setback


def _carried_into(turn: Turn, setback: Setback, origin: Turn) -> Setback | None:
    """With what a later turn did for the command. None once nobody can tell what helped."""
    wanted, is_own = essence(setback.command), _is_same_task(turn, origin)
    if turn.left_out or turn.edited_text:
        return None
    if any(essence(one.command) == wanted for one in turn.setbacks):
        return None  # it failed again, and the story goes on from there
    if not is_own and (setback.edited or (turn.edited and not _speaks_of(setback, turn))):
        return None
    ran, passed_as = turn.passed, ""
    for at, command in enumerate(ran):
        if is_own:
            has_passed = any(one.startswith(wanted) for one in essences(command))
        else:  # piped, it passes whatever happens
            has_passed = wanted in essences(command) and " | " not in command
        if has_passed:
            ran, passed_as = ran[:at], command
            break
    # What was run in a turn that ended with the failure, or went on to other things, is no remedy.
    before = [one for one in setback.followed_by if _PREPARING.search(one)]
    edited = turn.edited or setback.edited
    return Setback(setback.command, setback.error, [*before, *ran], edited, passed_as)


def _speaks_of(setback: Setback, turn: Turn) -> bool:
    words = Failure(setback.command, setback.error).words
    said = terms("\n".join([*turn.prompts, turn.outcome]))
    return len(words.intersection(said)) >= max(_FEWEST_SHARED, len(words) / 2)


def _what_helped(setback: Setback, turn: Turn) -> str:
    ran, failure = _remedies(setback), Failure(setback.command, setback.error)
    instead = variant(setback.command, setback.passed_as)
    files, reason = files_of(setback.edited, turn.folder), ""
    helped = [_quoted(ran)] if ran else []
    # Mending the code that one is writing, a test, or what a linter points at, teaches nothing.
    is_telling = not failure.is_diagnostic and not all(map(_TEST_FILE.search, files))
    if is_telling and (failure.names or not setback.in_own_edits):
        reason = _reason(setback, failure, turn)
        if reason or (failure.names and not setback.in_own_edits):
            helped.append(f"a change to {_some(files)}")
    ending = f": {reason}" if reason else "."
    # Beside an edit, another option is likely to be chance, and another environment is not.
    if instead and (not files or (is_telling and unlaunched(instead) in failure.parts)):
        after = f", after {' and '.join(helped)}" if helped else ""
        return f"{_quoted([instead])} worked in its place{after}{ending}"
    if helped:
        return f"It passed after {' and '.join(helped)}{ending}"
    return "" if files else _other_folder(setback)


def _other_folder(setback: Setback) -> str:
    moves = [move for one in (*setback.followed_by, setback.passed_as) if (move := folder_of(one))]
    if moves and moves[-1] != folder_of(setback.command) and CUT not in moves[-1]:
        return f"It passed after {_quoted(moves[-1:])}."
    return ""


def _remedies(setback: Setback) -> list[str]:
    """The commands between that may have changed something. Beside edits, most only probe."""
    failed, passed = parts_of(setback.command), parts_of(setback.passed_as)
    own = set(map(essence, failed))
    first_own = next((at for at, part in enumerate(passed) if essence(part) in own), 0)
    parts = [part for command in setback.followed_by for part in parts_of(command)]
    found = [
        part
        for part in dict.fromkeys([*parts, *passed[:first_own]])
        if not (part in failed or part in passed[first_own:] or CUT in part)
        and not (_NO_REMEDY.match(part) or is_overriding(part))
        and (_PREPARING.search(part) or not (setback.edited or is_check(part)))
    ]
    return found[-_MOST_COMMANDS:] if len(found) <= _MOST_BETWEEN else []


def _reason(setback: Setback, failure: Failure, turn: Turn) -> str:
    """A short reply whole, or else the sentence said since the error that has most of its words."""
    if turn.replies and len(turn.outcome) <= _REASON_CHARS:
        return one_line(turn.outcome, _REASON_CHARS)
    said: list[str] = []
    for one in turn.utterances:
        if one.role == "error" and one.text == setback.error:
            said = []
        elif one.role == "reply" or (one.role == "remark" and not said):
            said.append(one.text)
    prose = _FENCED.sub("", "\n".join(reversed(said))).replace("**", "")
    sentences = [part.strip(" -#") for part in split_sentences(prose) if part[:1] != "|"]
    shared = {one: len(failure.words.intersection(terms(one))) for one in sentences}
    best = max(shared, key=shared.__getitem__, default="")
    return one_line(best, _REASON_CHARS) if shared.get(best, 0) >= _FEWEST_SHARED else ""


def _quoted(commands: list[str]) -> str:
    starts = (one.partition(CUT)[0] + "…" if CUT in one else one for one in commands)
    return " and ".join(f"`{one_line(start, _COMMAND_CHARS)}`" for start in starts)


def _some(files: list[str]) -> str:
    names = [name[-60:] for name in files[:_MOST_FILES]]
    more = len(files) - _MOST_FILES
    return ", ".join(names) + (f" and {more} more" if more > 0 else "")
