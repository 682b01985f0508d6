"""Keeping memories in step with something that changes elsewhere, such as a note or a commit."""

import hashlib
from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.writer import Stored, Writer


def source_of(origin: str, *identity: object) -> str:
    """A digest, so that it holds no text for `forget` to miss."""
    name = "\0".join(map(str, identity)).encode(errors="replace")
    return f"{origin}:{hashlib.sha256(name).hexdigest()[:24]}"


async def mirror(
    memories: Memories, current: Sequence[Memory], gone: Collection[str] = ()
) -> list[Stored]:
    """Stores redacted `current` by source, and removes the memories of the sources in `gone`.

    Unlike `Memories.put` it updates without lifting a tombstone: nobody is saying this anew.
    """
    doomed = await memories.store.from_sources(list(gone)) if gone else []

    # A note's first line names its file, and so changes when it is renamed.
    pinned = {one.text.partition("\n")[2] for one in doomed if one.pinned} - {""}
    current = [
        replace(m, pinned=True) if m.text.partition("\n")[2] in pinned else m for m in current
    ]

    def put(writer: Writer, memory: Memory) -> Stored:
        if memories.is_forgotten(memory, memory.project):
            return Stored("", "forgotten")
        stored = writer.put(memory, None, update=True)
        old = writer.get(stored.id) if stored.outcome == "known" else None
        if old and old.source == memory.source and _described_as(memory, old) != old:
            writer.change(old.id, partial(_described_as, memory))
        return stored

    def write(writer: Writer) -> list[Stored]:
        for memory in doomed:
            writer.remove(memory.id)
        return [put(writer, memory) for memory in current]

    stored = await memories.store.write(write)
    await memories.vectors.request()
    return stored


def _described_as(new: Memory, old: Memory) -> Memory:
    return replace(old, metadata=new.metadata, tags=list(dict.fromkeys([*old.tags, *new.tags])))
