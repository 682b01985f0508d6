"""A memory as it is stored, exported and imported."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import msgspec

MAX_TEXT_BYTES = 64 * 1024
Kind = Literal["fix", "decision", "preference", "gotcha", "general"]
Verdict = Literal["useful", "off-topic", "wrong"]
FOLLOWED = "team"  # how the source begins of one that mirrors an entry of a repository's file

_AUTHOR_CHARS = 60


def now() -> datetime:
    return datetime.now(UTC)


class Revision(msgspec.Struct, kw_only=True):
    """A text that a memory has taken the place of."""

    id: str
    text: str
    time: datetime
    reason: Literal["edited", "merged", "superseded"]
    session: str | None = None
    source: str | None = None
    kind: str = "general"
    files: list[str] = []
    metadata: dict[str, Any] = {}
    sources: list[str] = []

    def as_memory(self, project: str) -> "Memory":
        return Memory(project=project, **{name: getattr(self, name) for name in _IN_REVISION})


_IN_REVISION = [name for name in Revision.__struct_fields__ if name != "reason"]


class Mark(msgspec.Struct, frozen=True, kw_only=True):
    """What the user has said of a memory that was recalled."""

    verdict: Verdict
    time: datetime = msgspec.field(default_factory=now)
    needs: float = 0  # once it was off the topic: the chance of helping that it must pass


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
    pinned: bool = False
    commit: str | None = None
    sketches: dict[str, str] = {}  # of its files as they were, to tell when they have changed
    history: list[Revision] = []  # newest first
    uses: Annotated[int, msgspec.Meta(ge=0, le=2**31)] = 0
    used: datetime | None = None
    type: str | None = None  # in the knowledge graph: entity, observation or relation
    graph: dict[str, str] = {}  # entity, and entity_type or relation and target
    sources: list[str] = []  # its turns, as SESSION/PROMPT; it is forgotten with any of them
    revises: list[str] = []  # the ids of earlier memories that it seems to overturn
    chore: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0  # how likely it is to be only that
    mark: Mark | None = None
    author: str = ""  # someone else's name. The user's own have none until they leave the machine

    @property
    def is_followed(self) -> bool:
        return (self.source or "").startswith(f"{FOLLOWED}:")

    def is_marked(self, *verdicts: Verdict) -> bool:
        return self.mark is not None and self.mark.verdict in verdicts

    def versions(self) -> list["Memory | Revision"]:
        return [self, *self.history]

    def turns(self) -> list[str]:
        """Its own, and those of the repeats that it has merged with."""
        same: list[Memory | Revision] = [
            self,
            *(old for old in self.history if old.reason != "superseded"),
        ]
        return list(dict.fromkeys(turn for version in same for turn in _turns_of(version)))

    def as_revision(self, reason: Literal["edited", "merged", "superseded"]) -> Revision:
        return Revision(reason=reason, **{name: getattr(self, name) for name in _IN_REVISION})


def _turns_of(version: Memory | Revision) -> list[str]:
    """One that was made from a single turn may name it in `source` alone."""
    parts = (version.source or "").split("/")
    is_from_turn = len(parts) > 1 and version.session == parts[0]
    return version.sources or (["/".join(parts[:2])] if is_from_turn else [])


class Filter(msgspec.Struct, frozen=True):
    """Each field that is set narrows the selection."""

    projects: tuple[str, ...] | None = None
    kinds: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()  # all of them
    since: float | None = None
    session: str | None = None
    without: frozenset[str] = frozenset()  # ids
    among: frozenset[str] | None = None  # ids
    before: float | None = None
    pinned: bool = False
    not_marked: tuple[Verdict, ...] = ()

    def admits(self, memory: Memory) -> bool:
        return (
            (self.projects is None or memory.project in self.projects)
            and (not self.kinds or memory.kind in self.kinds)
            and set(self.tags) <= set(memory.tags)
            and (self.since is None or memory.time.timestamp() >= self.since)
            and self.session in (None, memory.session)
            and memory.id not in self.without
            and (self.among is None or memory.id in self.among)
            and (self.before is None or memory.time.timestamp() < self.before)
            and (memory.pinned or not self.pinned)
            and not memory.is_marked(*self.not_marked)
        )


def author_named(given: str) -> str:
    """One short line, with nothing that could pass for an id or a tag."""
    kept = (one if one.isprintable() and one not in "<>[]" else " " for one in given[:1000])
    return " ".join("".join(kept).split())[:_AUTHOR_CHARS].rstrip()


def content_hash(text: str) -> bytes:
    return hashlib.sha256(" ".join(text.split()).encode()).digest()


# Each machine counts uses for itself, and names the author only if that is someone else.
_LOCAL_FIELDS = ("id", "uses", "used", "author")
SHARED_FIELDS = [name for name in Memory.__struct_fields__ if name not in _LOCAL_FIELDS]
_FIELD_BYTES = 6
_FIRST_RELEASED = SHARED_FIELDS.index("sources")  # digests of these alone are in users' stores


def digest_of(memory: Memory) -> bytes:
    """Field by field, so that it can later tell which have changed."""
    values = [getattr(memory, name) for name in SHARED_FIELDS]
    while len(values) > _FIRST_RELEASED and not values[-1]:
        values.pop()
    encoded = (msgspec.json.encode(value, order="sorted") for value in values)
    return b"".join(hashlib.sha256(value).digest()[:_FIELD_BYTES] for value in encoded)


def changed_fields(memory: Memory, earlier: bytes) -> set[str]:
    now, size = digest_of(memory), _FIELD_BYTES
    starts = {name: number * size for number, name in enumerate(SHARED_FIELDS)}
    return {name for name, at in starts.items() if now[at : at + size] != earlier[at : at + size]}
