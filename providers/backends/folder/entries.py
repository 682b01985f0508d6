"""A line of the folder's files, and what several lines about one memory amount to. Pure."""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from claude_hooks.providers.backends import Change
from claude_hooks.providers.memory.records import (
    SHARED_FIELDS,
    Memory,
    changed_fields,
    content_hash,
    digest_of,
)
from claude_hooks.providers.memory.remote_changes import is_same_memory, merged, merged_by_fields

FORMAT = 1

_VERSIONS_IN_A_LIFE = 2**32
_Count = Annotated[int, Meta(ge=0, lt=2**24)]

# How often each writer has changed a memory. A writer is one run of a daemon, so that a cloned or
# restored state folder can never use another's numbers.
Clock = dict[str, _Count]


class Entry(msgspec.Struct, kw_only=True, omit_defaults=True):
    format: int
    id: Annotated[str, Meta(min_length=1)]
    # "removed" is merged into another or taken back. "outdated" is a line whose text was wiped.
    state: Literal["held", "removed", "forgotten", "outdated"]
    life: _Count = 0  # goes up when it is forgotten, and again if it is brought back
    clock: Clock = {}
    changed: dict[str, Clock] = {}  # by field, of those that are not as they were first written
    time: float = 0  # only chooses which of two concurrent changes leads
    memory: Memory | None = None  # last, so that a torn line still says what it was of

    @property
    def version(self) -> int:
        return self.life * _VERSIONS_IN_A_LIFE + sum(self.clock.values())

    def covers(self, other: "Entry") -> bool:
        """Whether its writer had seen the other, or it is the same."""
        if self.life != other.life:
            return self.life > other.life
        return _covers(self.clock, other.clock)

    def outdates(self, other: "Entry") -> bool:
        return self.covers(other) and not other.covers(self)

    def header(self) -> "Entry":
        return replace(self, memory=None)

    def restated(self, writer: str) -> "Entry":
        """The same, in a line that outdates all that it was made from."""
        return replace(self, clock=self.clock | {writer: self.clock.get(writer, 0) + 1})

    def wiped(self) -> "Entry":
        return Entry(format=FORMAT, id=self.id, state="outdated", life=self.life, clock=self.clock)

    def as_change(self) -> Change:
        return Change(self.id, self.memory, None, self.state == "forgotten", self.version)


class NewerFormatError(Exception):
    pass


class _Format(msgspec.Struct):
    format: int


def lines_of(data: bytes, start: int) -> Iterator[tuple[int, bytes]]:
    """Each with its place, and without the ending and the mark that git or an editor gave it."""
    for line in data[start:].split(b"\n"):
        if (text := line.removeprefix(codecs.BOM_UTF8)).strip():
            yield start + len(line) - len(text), text.rstrip(b"\r")
        start += len(line) + 1


def decode(line: bytes) -> Entry | None:
    """None if it is damaged."""
    with suppress(ValueError, msgspec.MsgspecError, RecursionError):
        if msgspec.json.decode(line, type=_Format).format > FORMAT:
            raise NewerFormatError
        entry = msgspec.json.decode(line, type=Entry)
        if (memory := entry.memory) is None:
            return None if entry.state == "held" else entry
        has_zones = all(one.time.tzinfo for one in memory.versions())
        if entry.state == "held" and memory.id == entry.id and has_zones:
            return entry
    return None


def header_of_torn(line: bytes) -> Entry | None:
    with suppress(ValueError, msgspec.MsgspecError):
        header = msgspec.json.decode(line.partition(b',"memory":')[0] + b"}", type=Entry)
        return header if header.format == FORMAT else None
    return None


def following(
    known: Entry | None, digest: bytes | None, change: Change, writer: str, now: float
) -> Entry:
    """The line for a change, on a machine that last saw `known` with that digest."""
    life, count = divmod(change.version, _VERSIONS_IN_A_LIFE)
    if known and known.life > life:
        life, count = known.life, 0
    if change.memory is None and (change.forgotten or life % 2):
        return Entry(format=FORMAT, id=change.id, state="forgotten", life=life | 1)
    if life % 2:
        life, count = life + 1, 0
    memory = change.memory and replace(change.memory, uses=0, used=None)
    state: Literal["held", "removed"] = "held" if memory else "removed"
    entry = Entry(format=FORMAT, id=change.id, state=state, life=life, time=now, memory=memory)
    if not known or known.life != life:
        return replace(entry, clock={writer: max(count, 1)})
    differs = digest != (digest_of(memory) if memory else None)
    if not (steps := max(count - sum(known.clock.values()), int(differs))):
        return replace(known, memory=memory)
    step = {writer: known.clock.get(writer, 0) + steps}
    fields = sorted(changed_fields(memory, digest or b"")) if memory else []
    changed = known.changed | dict.fromkeys(fields, step)
    return replace(entry, clock=known.clock | step, changed=changed)


def combined(heads: Sequence[Entry]) -> tuple[Entry, list[Entry]]:
    """What concurrent lines of one life amount to, which is the same on every machine.

    The second part is other memories that were given the same id, under new ones.
    """
    if len(heads) == 1:
        return heads[0], []
    leader, *others = sorted(heads, key=_precedence, reverse=True)
    strangers = [one for one in others if _are_strangers(leader, one)]
    entry = reduce(_merged, (one for one in others if one not in strangers), leader)
    clock = reduce(_joined, (one.clock for one in heads))
    return replace(entry, clock=clock), list(map(_under_new_id, strangers))


def says_more(old: Entry, present: Entry) -> bool:
    """Whether it holds words that have since been forgotten, masked or otherwise dropped."""
    before, after = (set(_strings(msgspec.to_builtins(one.memory))) for one in (old, present))
    return not before <= after


def _precedence(entry: Entry) -> tuple[bool, float, bytes]:
    """A removal that is no forgetting gives way to a change."""
    return entry.memory is not None, entry.time, msgspec.json.encode(entry, order="sorted")


def _are_related(one: Entry, other: Entry) -> bool:
    return not one.clock.keys().isdisjoint(other.clock)


def _are_strangers(one: Entry, other: Entry) -> bool:
    if not (one.memory and other.memory) or _are_related(one, other):
        return False
    return not is_same_memory(one.memory, other.memory)


def _under_new_id(entry: Entry) -> Entry:
    assert entry.memory
    name = content_hash(f"{entry.id} {entry.memory.time.timestamp()}").hex()[:8]
    return replace(entry, id=name, life=0, memory=replace(entry.memory, id=name))


def _merged(leader: Entry, other: Entry) -> Entry:
    if not (leader.memory and other.memory):
        return leader
    if _are_related(leader, other):
        here, there = _unseen(leader, other), _unseen(other, leader)
        memory = merged_by_fields(leader.memory, other.memory, here, there)
    else:
        memory = merged(leader.memory, other.memory, None)
    memory = replace(memory, author=memory.author or other.memory.author)
    clock, changed = _joined(leader.clock, other.clock), {}
    for name in SHARED_FIELDS:
        if getattr(memory, name) not in (getattr(leader.memory, name), getattr(other.memory, name)):
            changed[name] = clock  # the merge has made it, so it is news to both
        elif both := _joined(leader.changed.get(name, {}), other.changed.get(name, {})):
            changed[name] = both
    return replace(leader, clock=clock, changed=changed, memory=memory)


def _unseen(entry: Entry, by: Entry) -> set[str]:
    """The fields that it has changed without the other's knowledge."""
    changes = ((name, entry.changed.get(name, {})) for name in SHARED_FIELDS)
    return {name for name, when in changes if not _covers(by.clock, when)}


def _covers(clock: Clock, other: Clock) -> bool:
    return all(clock.get(writer, 0) >= count for writer, count in other.items())


def _joined(clock: Clock, other: Clock) -> Clock:
    return {one: max(clock.get(one, 0), other.get(one, 0)) for one in sorted({*clock, *other})}


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _strings([key, item] if key != "time" else [])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
