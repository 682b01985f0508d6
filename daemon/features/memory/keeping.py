"""Storing a turn as a memory."""

from datetime import UTC, datetime

from ....providers.memory.records import Memory
from ...core.log import log
from ...core.runtime import Runtime
from ...services.memory.memories import Memories
from . import summary
from .ledger import Entry
from .presentation import own_key
from .worth import is_worth_keeping


async def keep(runtime: Runtime, entry: Entry) -> str | None:
    """Returns the memory's id, or None if the turn is not kept."""
    if not is_worth_keeping(entry.turn):
        log.info("skip session=%.8s: a chore", entry.session)
        return None
    memories = runtime.service(Memories)
    project = await memories.project_named(entry.project)
    memory = Memory(
        text=summary.markdown(entry.turn, entry.folder),
        project=project.key,
        time=datetime.fromtimestamp(entry.time, UTC),
        session=entry.session or None,
        files=summary.files_of(entry.turn, entry.folder),
        source=entry.source,
    )
    (stored,) = await memories.put([(memory, None)])
    if stored.outcome != "known" or stored.id != entry.memory:
        await runtime.seen.add(entry.session, "", [own_key(stored.id)])
        log.info("store %s %s session=%.8s project=%s", *stored, entry.session, project.key)
    return stored.id


async def withdraw(runtime: Runtime, entry: Entry) -> None:
    """Takes back what was stored of a turn while it was still open."""
    memories = runtime.service(Memories)
    await memories.erase(
        [memory.id for memory in await memories.store.from_sources([entry.source])]
    )
    await memories.store.writer.scrub()
