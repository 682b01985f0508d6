"""What all readers share. Each yields memories, not yet redacted, and remarks on the rest.

A memory's `project` is still what its source calls it: a folder, a name, or "" for none.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.memory.text.timestamps import parse_time
from claude_hooks.providers.memory.records import Memory, now

Row = dict[str, Any]

_UNDATED = datetime.fromtimestamp(0, UTC)
_KINDS = {"bugfix": "fix", "bug-fix": "fix", "anti-pattern": "gotcha", "correction": "gotcha"}
_KINDS |= {kind: kind for kind in ("fix", "decision", "preference", "gotcha")}


class Fault(Struct, frozen=True):
    message: str  # names the file or row


class Skipped(Struct, frozen=True):
    reason: str


class NoteNow(Struct, frozen=True):
    """All that a file now says. It comes before the file's memories."""

    path: str
    project: str
    text: str
    sources: frozenset[str]


Items = Iterator[Memory | Fault | Skipped | NoteNow]


def kind_of(label: object) -> str:
    return _KINDS.get(str(label).lower(), "general")


def time_of(*candidates: object) -> datetime:
    """The first that is a time."""
    for value in filter(None, candidates):
        with suppress(UserError):
            return parse_time(value)
    return _UNDATED


def until(expires_at: object, memory: Memory) -> Memory | Skipped:
    """For a row that its source may have given a last day."""
    if (expiry := time_of(expires_at)) == _UNDATED:
        return memory
    if expiry < now():
        return Skipped("expired")
    memory.metadata = memory.metadata | {"forget_after": expiry.date().isoformat()}
    return memory


def json_object(value: object) -> Row:
    parsed = _parsed(value)
    return parsed if isinstance(parsed, dict) else {}


def json_list(value: object) -> list[str]:
    parsed = _parsed(value)
    return [str(item) for item in parsed if item] if isinstance(parsed, list) else []


def entity(name: str, kind: str, project: str, time: datetime) -> Memory:
    return _graph("entity", f"{name} ({kind})", project, time, entity=name, entity_type=kind)


def observation(name: str, content: str, project: str, time: datetime) -> Memory:
    return _graph("observation", f"{name}: {content}", project, time, entity=name)


def relation(name: str, verb: str, target: str, project: str, time: datetime) -> Memory:
    text = f"{name} {verb} {target}"
    return _graph("relation", text, project, time, entity=name, relation=verb, target=target)


def _graph(row_type: str, text: str, project: str, time: datetime, **graph: str) -> Memory:
    return Memory(text=text, project=project, time=time, tags=["graph"], type=row_type, graph=graph)


def _parsed(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str | bytes) else value
    except (ValueError, RecursionError):
        return None
