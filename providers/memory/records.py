"""A memory as it is stored, exported and imported."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

MAX_TEXT_BYTES = 64 * 1024


def now() -> datetime:
    return datetime.now(UTC)


class Memory(msgspec.Struct, kw_only=True):
    id: str = ""  # the store assigns one if this is empty or taken
    text: str
    kind: str = "general"
    project: str
    time: datetime = msgspec.field(default_factory=now)
    session: str | None = None
    files: list[str] = []
    metadata: dict[str, Any] = {}
    tags: list[str] = []
    source: str | None = None  # storing again from the same source updates the memory


@dataclass(frozen=True)
class Filter:
    """Each field that is set narrows the selection."""

    projects: tuple[str, ...] | None = None
    kinds: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()  # all of them
    since: float | None = None
    session: str | None = None
    without: frozenset[str] = frozenset()  # ids


def content_hash(text: str) -> bytes:
    return hashlib.sha256(" ".join(text.split()).encode()).digest()
