"""How a memory's text is divided: its plain words, its title and its passages."""

import html
import re
from typing import NamedTuple

from claude_hooks.providers.lazy_regex import lazy_regex

MAX_PASSAGES = 256
_PASSAGE_CHARS = 600  # about 150 tokens; longer passages blur into their average
_TITLE_CHARS = 400

# A task's memory has the request and the conclusion first, and then its earlier steps.
FOLLOW_UP = "Then: "  # opens each later prompt
HELD, OVERTURNED = "Earlier: ", "Did not hold: "  # open each earlier step
STEP_HEADING_CHARS = 100  # of its request
APPROVED_PLAN = "The approved plan:\n"
_STEPS_HEADING = "\n\n## Earlier steps\n"

_HEADINGS = "Prompt|Result|Earlier steps|Findings|Errors|Files touched|Commands"
_TURN_HEADING = lazy_regex(rf"^## (?:{_HEADINGS})\n", re.MULTILINE)
_XML_NOISE = lazy_regex(r"<(type|title|subtitle|cwd)>[^<]*</\1>|<[^<>]*>")
_STEP_START = lazy_regex(rf"^(?=### (?:{HELD}|{OVERTURNED}))", re.MULTILINE)


class EarlierStep(NamedTuple):
    held: bool
    asked: str
    outcome: str


class Sections(NamedTuple):
    prompt: str
    result: str
    steps: list[EarlierStep]  # newest first
    findings: list[str]
    details: list[str]  # errors, files and commands


def plain(text: str) -> str:
    """Without the markup that all turn summaries share, which would make them all look alike."""
    if text.startswith("## Prompt\n") or text.startswith("## Result\n"):
        return _TURN_HEADING.sub("", text)
    if text.startswith("<observation "):
        lines = html.unescape(_XML_NOISE.sub("", text)).splitlines()
        return "\n".join(filter(None, map(str.strip, lines)))
    return text


def prompt_and_result(text: str) -> tuple[str, str] | None:
    """What was asked in a task and how it ended, or None for any other text."""
    sections = sections_of(text)
    return sections and (sections.prompt, sections.result)


def sections_of(text: str) -> Sections | None:
    if text.startswith("<observation "):
        prompt, result, steps = (
            "".join(_elements(text, tag)[:1]) for tag in ("prompt", "result", "earlier_steps")
        )
        details = [one for tag in ("error", "file", "command") for one in _elements(text, tag)]
        sections = Sections(prompt, result, _steps_in(steps), _elements(text, "finding"), details)
        return sections if prompt or result else None
    if not text.startswith(("## Prompt\n", "## Result\n")):
        return None
    text, lists = "\n\n" + text, {}
    for heading in ("Commands", "Files touched", "Errors", "Findings"):
        before, _, body = text.rpartition(f"\n\n## {heading}\n")
        if before and all(line.startswith("- ") for line in body.split("\n")):
            text = before  # any other is a heading within the reply
            lists[heading] = [line.removeprefix("- ") for line in body.split("\n")]
    text, _, steps = text.partition(f"{_STEPS_HEADING}### ")
    prompt, _, result = text.partition("\n\n## Result\n")
    prompt = prompt.removeprefix("\n\n## Prompt\n")
    findings = lists.pop("Findings", [])
    details = [line for lines in lists.values() for line in lines]
    return Sections(prompt, result, _steps_in(f"### {steps}"), findings, details)


def _elements(text: str, tag: str) -> list[str]:
    return [html.unescape(part.partition(f"</{tag}>")[0]) for part in text.split(f"<{tag}>")[1:]]


def _steps_in(text: str) -> list[EarlierStep]:
    steps = []
    for block in _STEP_START.split(text)[1:]:
        heading, _, outcome = block.removeprefix("### ").partition("\n")
        asked = heading.partition(": ")[2]
        steps.append(EarlierStep(heading.startswith(HELD), asked, outcome.strip()))
    return steps


def title(text: str) -> str:
    """The first line, if there are more. It tends to say what the rest is about."""
    first, _, rest = text.strip().partition("\n")
    return first[:_TITLE_CHARS] if rest else ""


def passages(text: str) -> list[str]:
    """Consecutive parts. An earlier step has its own, which stay the same as its task grows."""
    blocks = _STEP_START.split(text)
    blocks[:-1] = [block.rstrip() for block in blocks[:-1] if block.strip()]
    return [part for block in blocks for part in _cut_up(block)][:MAX_PASSAGES]


def _cut_up(text: str) -> list[str]:
    """At a line or word where one is near."""
    parts, start = [], 0
    while len(text) - start >= _PASSAGE_CHARS * 5 // 4:
        earliest, end = start + _PASSAGE_CHARS // 2, start + _PASSAGE_CHARS
        cuts = (text.rfind("\n", earliest, end), text.rfind(" ", earliest, end), end)
        end = next(cut for cut in cuts if cut > 0)
        parts.append(text[start:end])
        start = end
    return [*parts, text[start:]]
