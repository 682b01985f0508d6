"""For servers that keep only text: the facts that travel beside it, and the way back."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory, Revision, content_hash

_OURS = "claude_hooks"
_FOREIGN = "x."  # begins the id that we give to another tool's entry
_CWD_LINE = lazy_regex(r"^cwd: (.+)$|<cwd>([^<]+)</cwd>", re.MULTILINE)
_DATE = lazy_regex(r"\d{4}-\d\d-\d\d")
UNDATED = datetime.fromtimestamp(0, UTC)


class _Label(msgspec.Struct, omit_defaults=True):
    id: str
    project: str
    time: datetime
    kind: str = "general"
    session: str | None = None
    source: str | None = None
    files: list[str] = []
    tags: list[str] = []
    author: str = ""


def label_of(memory: Memory) -> dict[str, Any]:
    fields = {name: getattr(memory, name) for name in _Label.__struct_fields__}
    return {_OURS: msgspec.to_builtins(_Label(**fields))}


def is_label(fields: dict[str, Any]) -> bool:
    return _OURS in fields


def is_foreign(one: Memory | Revision) -> bool:
    return one.id.startswith(_FOREIGN)


def memory_of(text: str, fields: dict[str, Any]) -> Memory:
    """`fields` hold our label, or whatever another tool wrote."""
    with suppress(msgspec.ValidationError):
        label = msgspec.convert(fields.get(_OURS), _Label)
        return Memory(text=text, **msgspec.structs.asdict(label))
    metadata = dict(fields)
    if folder := _CWD_LINE.search(text[:500]):
        metadata.setdefault("cwd", (folder[1] or folder[2]).strip())
    time = UNDATED
    with suppress(ValueError):
        dated = _DATE.search(f"{fields.get('stored_at')} {text[:40]}")
        time = datetime.fromisoformat(dated[0]).replace(tzinfo=UTC) if dated else time
    memory_id = _FOREIGN + content_hash(text).hex()[:10]
    return Memory(id=memory_id, text=text, project="", time=time, metadata=metadata)
