"""A turn as the text of a memory, in Markdown or XML."""

import os
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from html import escape
from typing import Literal

from ....client.redact import shorten
from ....providers.lazy_regex import lazy_regex
from ....providers.memory.records import MAX_TEXT_BYTES
from ...turns.record import Turn

_MOST_FILES = 20
_MOST_COMMANDS = 10
_MOST_ERRORS = 5
_TITLE_CHARS = 80
_NOT_IN_XML = lazy_regex("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def files_of(paths: Iterable[str], folder: str) -> list[str]:
    """Relative to the project, so that they hold in every clone."""
    return list(dict.fromkeys(relative(path, folder) for path in paths))[:_MOST_FILES]


def relative(path: str, folder: str) -> str:
    real = os.path.realpath(path) if os.path.isabs(path) else path
    return real.removeprefix(folder.rstrip(os.sep) + os.sep).replace(os.sep, "/")


def text_of(turn: Turn, form: Literal["markdown", "xml"], kind: str, time: datetime) -> str:
    render = _markdown if form == "markdown" else partial(_xml, kind=kind, time=time)
    plans = (f"The approved plan:\n{plan}" for plan in turn.texts("plan")[-1:])
    prompt, result = asked_in(turn), "\n\n".join(filter(None, [turn.outcome, *plans]))
    folder = turn.folder
    room = MAX_TEXT_BYTES // 2
    while True:
        text = render(turn, folder, shorten(prompt, room // 2), shorten(result, room))
        if len(text.encode()) <= MAX_TEXT_BYTES:
            return text
        room = room * 3 // 4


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


def _markdown(turn: Turn, folder: str, prompt: str, result: str) -> str:
    """Holds no time, so that the same turn always gives the same text."""
    files = files_of(turn.edited + turn.read, folder)
    sections = {
        "Prompt": prompt,
        "Result": result,
        "Errors": "\n".join(f"- {error}" for error in turn.errors[-_MOST_ERRORS:]),
        "Files touched": "\n".join(f"- {path[-200:]}" for path in files),
        "Commands": "\n".join(f"- `{c}`" for c in turn.commands[-_MOST_COMMANDS:]),
    }
    return "\n\n".join(f"## {name}\n{body}" for name, body in sections.items() if body)


def _xml(turn: Turn, folder: str, prompt: str, result: str, kind: str, time: datetime) -> str:
    edited = files_of(turn.edited, folder)
    read = [path for path in files_of(turn.read, folder) if path not in edited]
    fields = {
        "type": kind,
        "title": (prompt or result).partition("\n")[0][:_TITLE_CHARS],
        "subtitle": result.partition("\n")[0][:_TITLE_CHARS],
        "cwd": folder[-200:],
        "prompt": prompt,
        "result": result,
    }
    lists = {
        ("errors", "error"): turn.errors[-_MOST_ERRORS:],
        ("files_modified", "file"): [path[-200:] for path in edited],
        ("files_read", "file"): [path[-200:] for path in read[: _MOST_FILES - len(edited)]],
        ("commands", "command"): turn.commands[-_MOST_COMMANDS:],
    }
    lines = [f'<observation ts="{time.isoformat(timespec="seconds")}">']
    lines += [f"  {_element(tag, text)}" for tag, text in fields.items() if text]
    for (outer, inner), values in lists.items():
        if values:
            lines += [
                f"  <{outer}>",
                *(f"    {_element(inner, v)}" for v in values),
                f"  </{outer}>",
            ]
    return "\n".join([*lines, "</observation>"])


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(_NOT_IN_XML.sub('', text), quote=False)}</{tag}>"
