"""A memory in a few words: for a task, what was asked, how it ended, and what did not hold."""

from collections.abc import Mapping
from itertools import dropwhile

from claude_hooks.daemon.core.framing import cut, one_line
from claude_hooks.daemon.hosts.prompts import PLAN_OPENING
from claude_hooks.daemon.memory.text import prose
from claude_hooks.daemon.memory.text.excerpts import excerpt, folded, stems_in
from claude_hooks.daemon.memory.text.query import names_a_subject
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.text import (
    APPROVED_PLAN,
    FOLLOW_UP,
    STEP_HEADING_CHARS,
    EarlierStep,
    Sections,
    passages,
    plain,
    sections_of,
)

Weights = Mapping[str, float]  # of the query's terms

_ASKED, _RESULT = "Asked: ", "Result: "
_TITLE_CHARS = 100
_PROMPT_CHARS = 130
_ASIDE_CHARS = 130
_BRIEF_REQUEST_CHARS = 400
_ROOM_FOR_ASIDES = 300  # with less, an entry has only the request and the conclusion
_ROOM_TO_SKIP = 150
_FILES_SHOWN = 3
_THIN_RESULT_BYTES = 80

_PLAN_TITLE = lazy_regex(r"\s*#+ (?:(?:Implementation )?Plan ?[:：—-] *)?(.+)")
_HEADING = lazy_regex(r"\s*#+ (.+)")
_CAUSE = lazy_regex(
    r"\b(?:[Rr]oot [Cc]ause|cause (?:was|is)|caused by|(?:problem|bug|issue) (?:was|is)|The fix)\b"
)


def title_of(memory: Memory) -> str:
    """A plan's or a note's own heading, or else the first words of the request or the note."""
    sections = sections_of(memory.text)
    if sections is None:
        if heading := _HEADING.match(memory.text[:1000]):
            return cut(heading[1].strip(), _TITLE_CHARS)
        first = "".join(prose.sentences_in(memory.text[:1000])[:1]).removesuffix(";")
        return cut(first or " ".join(memory.text[:1000].split()), _TITLE_CHARS)
    opening = prose.sentences_in((_requests(sections)[0] or sections.result)[:1000])
    return cut(_plan_title(sections) or " ".join(opening), _TITLE_CHARS)


def outcome_of(memory: Memory, room: int) -> str:
    """What stands under its title: how a task ended, or the rest of a note."""
    sections = sections_of(memory.text)
    said = _conclusion(sections) if sections else prose.sentences_in(memory.text[: 10 * room])[1:]
    return cut(" ".join(said), room)


def is_unanswered(memory: Memory) -> bool:
    """A brief request that was broken off before anything came of it."""
    sections = sections_of(memory.text)
    if sections is None or len(sections.prompt) > _BRIEF_REQUEST_CHARS:
        return False
    return not (sections.result or sections.steps or sections.findings or sections.details)


def gist(memory: Memory, room: int, weights: Weights | None = None, passage: int = 0) -> str:
    """In `room` characters. Of a longer text, the part that matched."""
    weights = weights or {}
    nearest = "".join(passages(plain(memory.text))[passage : passage + 1]) if passage else ""
    nearest = " ".join(prose.sentences_in(nearest))
    if (sections := sections_of(memory.text)) is None:
        lines = [" ".join(line.split()) for line in memory.text.replace(". ", ".\n").split("\n")]
        # Its text may have a file by a former name.
        unnamed = ", ".join(one for one in memory.files[:_FILES_SHOWN] if one not in memory.text)
        unnamed = f" (files: {unnamed})" if unnamed and len(unnamed) < room // 4 else ""
        return excerpt(list(filter(None, lines)), room - len(unnamed), weights, nearest) + unnamed
    asides = _asides(memory, sections, weights, room)
    room -= len(asides)
    step, last = _step_that_bears(sections, weights, nearest), _concluding_request(sections)
    is_brief = room + len(asides) < _ROOM_FOR_ASIDES
    if step is None:
        request = _request(sections, room)
        opening, went_on, _ = request.partition(f"\n\n{FOLLOW_UP}")
        if is_brief and went_on and names_a_subject(last) and not _is_a_choice(last):
            return _requests_alone(" ".join(prose.sentences_in(opening[:1000])), last, room)
        return _exchange(request, _conclusion(sections), room, weights, nearest) + asides
    is_plan = step.asked.startswith(PLAN_OPENING.strip())
    asked = (is_plan and _plan_title(sections)) or step.asked
    if is_brief:
        return _requests_alone(asked, last, room)
    # It comes with the step after it and with the conclusion, which may have changed it unnoticed.
    newer = sections.steps[: sections.steps.index(step)]
    following = [(one.asked, _said_in(one)) for one in newer[-1:] if one.held]
    following.append((last, _conclusion(sections)))
    shown = _exchange(asked, _said_in(step), room // (1 + len(following)), weights, nearest)
    for at, (request, answer) in enumerate(following):
        share = (room - len(shown)) // (len(following) - at) - 1
        shown += f" {FOLLOW_UP}{_exchange(request, answer, share, {}, '').removeprefix(_ASKED)}"
    return shown + asides


def _requests_alone(first: str, last: str, room: int) -> str:
    """In a pointer's room, two requests and an answer would be three scraps."""
    return cut(
        f"{_ASKED}{cut(first, room * 3 // 5)} {FOLLOW_UP}{' '.join(last[:room].split())}", room
    )


def _said_in(step: EarlierStep) -> list[str]:
    sentences = prose.sentences_in(step.outcome)
    return prose.telling(sentences) or sentences


def _exchange(request: str, answer: list[str], room: int, weights: Weights, nearest: str) -> str:
    room -= len(f"{_ASKED} {_RESULT}")
    said = sum(len(sentence) + 1 for sentence in answer)
    opening, then, last = request.partition(f"\n\n{FOLLOW_UP}")
    last = f" {FOLLOW_UP}{last}" if then else ""
    most = max(min(_PROMPT_CHARS, room * 2 // 5 - len(last) // 2), room - said - len(last))
    asked = _excerpt(prose.sentences_in(opening), most, weights, nearest) + last
    room -= len(asked)
    # Words that the request has shown already must not keep the conclusion out.
    shown = folded(asked)
    weights = {term: w for term, w in weights.items() if term.removesuffix("i") not in shown}
    cause = next((at for at, sentence in enumerate(answer) if _CAUSE.search(sentence)), 0)
    if said > room and cause and not (weights and nearest):
        answer = answer[cause:]
    answered = _excerpt(answer, room, weights, nearest)
    return " ".join(filter(None, (asked and _ASKED + asked, answered and _RESULT + answered)))


def _excerpt(sentences: list[str], room: int, weights: Weights, nearest: str) -> str:
    """In little room, a scrap from the middle says less than the opening does."""
    return excerpt(sentences, room, weights if nearest or room >= _ROOM_TO_SKIP else {}, nearest)


def _step_that_bears(sections: Sections, weights: Weights, nearest: str) -> EarlierStep | None:
    """An earlier one that still holds, if the task has since gone on to another question."""
    held = [step for step in sections.steps if step.held and names_a_subject(step.asked)]
    last = _concluding_request(sections)
    if not held or _is_a_choice(last) or not names_a_subject(last):
        return None
    if not weights:
        return held[-1]

    def bearing(text: str) -> float:
        return sum(stems_in(text, weights).values())

    near = [step for step in held if step.asked[:40] in nearest]
    best = max(near or held, key=lambda step: bearing(step.asked + step.outcome))
    is_better = bearing(best.asked + best.outcome) > bearing(last + sections.result)
    return best if near or is_better else None


def _is_a_choice(request: str) -> bool:
    return request.endswith(")")  # the options that it picked are named in brackets


def _requests(sections: Sections) -> list[str]:
    return sections.prompt.split(f"\n\n{FOLLOW_UP}")


def _requests_to_conclusion(sections: Sections) -> list[str]:
    """Without those that only tidied up after it, which are among the steps."""
    requests = _requests(sections)
    for step in sections.steps[: len(requests) - 1]:
        if not step.held or one_line(requests[-1], STEP_HEADING_CHARS) != step.asked:
            break
        requests.pop()
    return requests


def _concluding_request(sections: Sections) -> str:
    return _requests_to_conclusion(sections)[-1]


def _plan_title(sections: Sections) -> str:
    if sections.prompt.startswith(PLAN_OPENING):
        plan = sections.prompt.removeprefix(PLAN_OPENING)
    else:
        plan = sections.result.partition(APPROVED_PLAN)[2]
    found = _PLAN_TITLE.match(plan)
    return found[1] if found else ""


def _request(sections: Sections, room: int) -> str:
    """With the user's last words too, unless they only say to go on."""
    requests = _requests_to_conclusion(sections)
    opening, *later = list(dropwhile(lambda one: not names_a_subject(one), requests)) or requests
    if opening.startswith(PLAN_OPENING) and (title := _plan_title(sections)):
        opening = title
    changed = any(not step.held for step in sections.steps[:1])
    if later and (changed or names_a_subject(later[-1])):
        return f"{opening}\n\n{FOLLOW_UP}{cut(' '.join(later[-1].split()), min(room // 4, 100))}"
    return opening


def _conclusion(sections: Sections) -> list[str]:
    """A reply that says little, such as "Done.", is helped out by what was found on the way."""
    whole, last = prose.sentences_in(sections.result), _concluding_request(sections)
    said = prose.telling(whole)
    if sum(len(sentence.encode()) for sentence in said) < _THIN_RESULT_BYTES:
        found = [sentence for one in sections.findings[-2:] for sentence in prose.sentences_in(one)]
        said = prose.telling(found) + said
    is_unchanged = not any(map(str.isdigit, last)) and not names_a_subject(last)  # a bare "yes"
    if not said and is_unchanged and sections.steps and sections.steps[0].held:
        said = prose.telling(prose.sentences_in(sections.steps[0].outcome))
    return said or [sentence for sentence in whole if not sentence.endswith((":", "?"))]


def _asides(memory: Memory, sections: Sections, weights: Weights, room: int) -> str:
    if room < _ROOM_FOR_ASIDES:
        return ""
    asides = ""
    if failed := next((step for step in sections.steps if not step.held), None):
        tried = prose.sentences_in(failed.outcome[:2000])
        asides += f" Did not hold: {cut(' '.join(prose.telling(tried) or tried), _ASIDE_CHARS)}"
    if also := _also(memory, sections, weights):
        return f"{asides} (also: {cut(also, _ASIDE_CHARS)})"
    files = [path for path in memory.files if not path.startswith("/")][:_FILES_SHOWN]
    while len(", ".join(files)) > room // 5:
        files.pop()
    return f"{asides} (files: {', '.join(files)})" if files else asides


def _also(memory: Memory, sections: Sections, weights: Weights) -> str:
    """The finding, error or command that matched, if the main parts did not."""
    main = stems_in(_requests(sections)[0] + sections.result, weights)
    missing = stems_in(memory.text, weights).keys() - main.keys()
    if len(missing) < 2:
        return ""
    lines = [*sections.findings, *(one for one in sections.details if len(one) <= _ASIDE_CHARS)]
    counts = [sum(stem in line for stem in missing) for line in map(folded, lines)]
    return lines[counts.index(max(counts))] if max(counts, default=0) >= 2 else ""
