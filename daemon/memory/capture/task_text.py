"""A task as the text of a memory, in Markdown or XML. Pure.

The conclusion comes before the steps that led to it, so whoever reads only the beginning reads
what holds. The Markdown has no time in it, so the same work always gives the same text.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from html import escape
from itertools import pairwise
from typing import Literal, NamedTuple

from claude_hooks.client.common.hosts import LABELS
from claude_hooks.client.common.redact import shorten
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.memory.capture.options import with_options_named
from claude_hooks.daemon.memory.text.file_names import files_of
from claude_hooks.daemon.memory.text.origins import MADE_IN
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import MAX_TEXT_BYTES, Memory
from claude_hooks.providers.memory.text import (
    APPROVED_PLAN,
    FOLLOW_UP,
    HELD,
    OVERTURNED,
    STEP_HEADING_CHARS,
)

Form = Literal["markdown", "xml"]

_MOST_COMMANDS, _MOST_ERRORS, _MOST_FINDINGS = 10, 5, 6
_TITLE_CHARS, _FINDING_CHARS = 80, 600
_LIKELY_A_CHORE = 0.5
_NOT_IN_XML = lazy_regex("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Parts(NamedTuple):
    prompt: str
    result: str
    steps: str
    findings: list[str]
    errors: list[str]
    edited: list[str]
    read: list[str]
    commands: list[str]


def memory_of(task: Sequence[Turn], form: Form, kind: str) -> Memory:
    first, time = task[0], datetime.fromtimestamp(task[-1].time, UTC)
    return Memory(
        text=first.edited_text or _text_of(task, form, kind, time),
        kind=kind,
        project=first.project,
        time=time,
        session=first.session or None,
        files=files_in(task),
        metadata={MADE_IN: LABELS.get(first.host, first.host)} if first.host else {},
        source=first.source,
        sources=[turn.source for turn in task],
        chore=min((turn.step.chore for turn in task if turn.step), default=0),
    )


def _text_of(task: Sequence[Turn], form: Form, kind: str, time: datetime) -> str:
    room = MAX_TEXT_BYTES // 2
    while True:
        parts = _parts_of(task, room)
        text = _markdown(parts) if form == "markdown" else _xml(parts, task[0].folder, kind, time)
        if len(text.encode()) <= MAX_TEXT_BYTES:
            return text
        room = room * 3 // 4


def concluding(task: Sequence[Turn]) -> Turn:
    """The last step that said how things stand. One that only tidied up after it does not."""
    for turn in reversed(task):
        if turn.step and (
            turn.step.overturns or (turn.outcome and turn.step.chore < _LIKELY_A_CHORE)
        ):
            return turn
    return task[-1]


def overturned_in(task: Sequence[Turn]) -> set[str]:
    """The keys of the steps that did not hold."""
    return {turn.step.overturns for turn in task if turn.step and turn.step.overturns}


def files_in(task: Sequence[Turn]) -> list[str]:
    """The edited ones first."""
    edited = [path for turn in task for path in turn.edited]
    return files_of(edited + [path for turn in task for path in turn.read], task[0].folder)


def asked_in(turn: Turn) -> str:
    """The prompts, with what the user answered or said at a refusal."""
    parts: list[str] = []
    for one in turn.utterances:
        if one.role in ("prompt", "question"):
            parts.append(one.text)
        elif one.role == "answer" and parts:
            parts[-1] += f" → {one.text}"
        elif one.role == "refusal":
            parts.append(f"On refusing a call: {one.text}")
    return "\n\n".join(parts)


def _parts_of(task: Sequence[Turn], room: int) -> _Parts:
    asked = [asked_in(task[0])]
    asked += [with_options_named(asked_in(b), a.outcome) for a, b in pairwise(task)]
    prompts = [asked[0], *(FOLLOW_UP + text for text in asked[1:] if text)]
    last, steps, findings = concluding(task), [], []
    overturned = overturned_in(task)
    for at, turn in enumerate(task):
        held = turn.key not in overturned
        if held:
            findings += _findings_in(turn)
        if turn is not last and (outcome := _outcome_of(turn)):
            heading = (HELD if held else OVERTURNED) + one_line(asked[at], STEP_HEADING_CHARS)
            steps.append(f"### {heading}\n{shorten(outcome, room // len(task))}")
    files = files_in(task)
    edited = files_of([path for turn in task for path in turn.edited], task[0].folder)
    return _Parts(
        prompt="\n\n".join(shorten(text, room // 2 // len(prompts)) for text in prompts),
        result=shorten(_outcome_of(last), room),
        steps="\n\n".join(reversed(steps)),
        findings=findings[-_MOST_FINDINGS:],
        errors=[error for turn in task for error in turn.errors][-_MOST_ERRORS:],
        edited=[path[-200:] for path in edited],
        read=[path[-200:] for path in files[len(edited) :]],
        commands=list(dict.fromkeys(c for turn in task for c in turn.commands))[-_MOST_COMMANDS:],
    )


def _outcome_of(turn: Turn) -> str:
    plans = (APPROVED_PLAN + plan for plan in turn.texts("plan")[-1:])
    return "\n\n".join(filter(None, [turn.outcome, *plans]))


def _findings_in(turn: Turn) -> list[str]:
    places = turn.step.findings if turn.step else ()
    remarks = enumerate(turn.texts("remark"))
    return [one_line(remark, _FINDING_CHARS) for at, remark in remarks if at in places]


def _markdown(parts: _Parts) -> str:
    def listed(lines: list[str]) -> str:
        return "\n".join(f"- {line}" for line in lines)

    sections = {
        "Prompt": parts.prompt,
        "Result": parts.result,
        "Earlier steps": parts.steps,
        "Findings": listed(parts.findings),
        "Errors": listed(parts.errors),
        "Files touched": listed(parts.edited + parts.read),
        "Commands": listed([f"`{command}`" for command in parts.commands]),
    }
    return "\n\n".join(f"## {name}\n{body}" for name, body in sections.items() if body)


def _xml(parts: _Parts, folder: str, kind: str, time: datetime) -> str:
    fields = {
        "type": kind,
        "title": (parts.prompt or parts.result).partition("\n")[0][:_TITLE_CHARS],
        "subtitle": parts.result.partition("\n")[0][:_TITLE_CHARS],
        "cwd": folder[-200:],
        "prompt": parts.prompt,
        "result": parts.result,
        "earlier_steps": parts.steps,
    }
    lists = {
        ("findings", "finding"): parts.findings,
        ("errors", "error"): parts.errors,
        ("files_modified", "file"): parts.edited,
        ("files_read", "file"): parts.read,
        ("commands", "command"): parts.commands,
    }
    lines = [f'<observation ts="{time.isoformat(timespec="seconds")}">']
    lines += [f"  {_element(tag, text)}" for tag, text in fields.items() if text]
    for (outer, inner), values in lists.items():
        if values:
            lines += [
                f"  <{outer}>",
                *(f"    {_element(inner, value)}" for value in values),
                f"  </{outer}>",
            ]
    return "\n".join([*lines, "</observation>"])


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(_NOT_IN_XML.sub('', text), quote=False)}</{tag}>"
