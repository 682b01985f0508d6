"""What made a failed command pass, from the turns of one task. Pure."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.claude.calls import essence
from claude_hooks.daemon.claude.segment import Setback
from claude_hooks.daemon.services.framing import one_line
from claude_hooks.daemon.services.memory.summary import files_of
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.terms import terms

from .commands import is_check, parts_of
from .likeness import Failure

_MOST_COMMANDS, _MOST_FILES = 2, 3
_TRIED_NEXT = 2  # a command that comes later than this is other work
_MOST_BETWEEN = 4  # past this many commands, nobody can tell which helped
_FEWEST_SHARED = 2
_COMMAND_CHARS, _REASON_CHARS = 110, 170
_SENTENCE_END = lazy_regex(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_FENCED = lazy_regex(r"(?s)```.*?(?:```|\Z)")
_PREPARING = lazy_regex(
    r"\b(?:install|add|sync|tidy|build|compile|generate|migrate|format|fmt)\b|[:-]fix\b|--write\b"
)
_NO_REMEDY = lazy_regex(r"git (?:add|commit|stash|push)\b|gh |curl |.* --get\b")
# Getting past a safeguard is for the user to decide each time.
_OVERRIDING = lazy_regex(r"--no-verify|\bpush\b.* (?:-f\b|--force)|\bcommit\b|^sudo ")
_CUT = "[…]"


class Cure(Struct, frozen=True):
    text: str
    sources: list[str]  # what it is told from, as `forget` names it


def cure_for(failure: Failure, turns: Sequence[Turn]) -> Cure | None:
    """`turns` are oldest first. Only the error's last appearance counts: it undid earlier cures."""
    for at in reversed(range(len(turns))):
        for setback in reversed(_setbacks_of(turns[at])):
            if failure.is_like(Failure(setback.command, setback.error)):
                return _cure(setback, turns[at], turns[at + 1 :])
    return None


def _setbacks_of(turn: Turn) -> list[Setback]:
    """An older release noted less."""
    return turn.setbacks or [
        *(Setback(one.command, one.error, [], one.files, one.command) for one in turn.repairs),
        *(Setback(command, error) for command, error in turn.failing.items()),
    ]


def _cure(setback: Setback, turn: Turn, later: Sequence[Turn]) -> Cure | None:
    source = turn.source
    if not setback.passed_as and not setback.edited:
        tried = [one for one in setback.followed_by if parts_of(one)][:_TRIED_NEXT]
        if others := [one for one in tried if _variant(setback.command, one)]:
            between = tried[: tried.index(others[0])]
            setback = replace(setback, followed_by=between, passed_as=others[0])
    if not setback.passed_as:
        if not (found := next(_passing(setback, later), None)):
            return None
        setback, turn = found
    after = later[later.index(turn) + 1 :] if turn in later else later
    if setback.edited and after and after[0].step and after[0].step.overturns:
        return None  # the command passed, and the user found the change wrong all the same
    text = _what_helped(setback, turn)
    return Cure(text, [source, turn.source]) if text else None


def _passing(setback: Setback, later: Sequence[Turn]) -> Iterator[tuple[Setback, Turn]]:
    """Each later turn in which the command passed, with what that turn did for it."""
    edited = setback.edited
    for turn in later:
        edited = turn.edited or edited
        for at, command in enumerate(passed := turn.passed):
            if essence(command).startswith(essence(setback.command)):
                yield Setback(setback.command, setback.error, passed[:at], edited, command), turn


def _what_helped(setback: Setback, turn: Turn) -> str:
    ran, failure = _remedies(setback), Failure(setback.command, setback.error)
    if not setback.edited and (instead := _variant(setback.command, setback.passed_as)):
        after = f", after {_quoted(ran)}" if ran else ""
        return f"{_quoted([instead])} worked in its place{after}."
    helped = [_quoted(ran)] if ran else []
    files, reason = files_of(setback.edited, turn.folder), ""
    # Mending the code that one is writing, or that a linter points at, teaches nothing.
    if files and not failure.is_diagnostic and (failure.names or not setback.in_own_edits):
        reason = _reason(setback, failure, turn)
        if reason or (failure.names and not setback.in_own_edits):
            helped.append(f"a change to {_some(files)}")
    if not helped:
        return ""
    return f"It passed after {' and '.join(helped)}" + (f": {reason}" if reason else ".")


def _remedies(setback: Setback) -> list[str]:
    """The commands between that may have changed something. Beside edits, most only probe."""
    own = {*parts_of(setback.command), *parts_of(setback.passed_as)}
    parts = (part for command in setback.followed_by for part in parts_of(command))
    found = [
        part
        for part in dict.fromkeys(parts)
        if not (part in own or _CUT in part or _NO_REMEDY.match(part))
        and not _OVERRIDING.search(part)
        and (_PREPARING.search(part) or not (setback.edited or is_check(part)))
    ]
    return found[-_MOST_COMMANDS:] if len(found) <= _MOST_BETWEEN else []


def _variant(failed: str, worked: str) -> str:
    """The part of `worked` that does the same to the same things, by another program or option."""
    before, after = parts_of(failed), parts_of(worked)
    for old in (_words(part) for part in before if part not in after):
        for part in (part for part in after if part not in before and _CUT not in part):
            new = _words(part)
            lost = [
                word
                for previous, word in pairwise(old)
                if word not in new and word[:1] != "-" and (previous[:1] != "-" or previous in new)
            ]
            if not lost and _object_of(old) == _object_of(new) and not _OVERRIDING.search(part):
                return part
    return ""


def _words(part: str) -> list[str]:
    return [word.strip("'\"") for word in part.split()]


def _object_of(words: list[str]) -> str:
    return next((word for word in reversed(words) if not word.startswith("-")), "")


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
    sentences = [part.strip(" -#") for part in _SENTENCE_END.split(prose) if part[:1] != "|"]
    shared = {one: len(failure.words.intersection(terms(one))) for one in sentences}
    best = max(shared, key=shared.__getitem__, default="")
    return one_line(best, _REASON_CHARS) if shared.get(best, 0) >= _FEWEST_SHARED else ""


def _quoted(commands: list[str]) -> str:
    return " and ".join(f"`{one_line(command, _COMMAND_CHARS)}`" for command in commands)


def _some(files: list[str]) -> str:
    names = [name[-60:] for name in files[:_MOST_FILES]]
    more = len(files) - _MOST_FILES
    return ", ".join(names) + (f" and {more} more" if more > 0 else "")
