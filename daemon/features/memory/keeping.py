"""Storing a turn as a memory."""

from datetime import UTC, datetime

import msgspec

from ....providers.memory.records import Memory
from ...core.log import log
from ...core.runtime import Runtime
from ...services.memory import kinds, summary
from ...services.memory.config import MemoryConfig
from ...services.memory.ledger import Entry
from ...services.memory.memories import Memories
from ...services.memory.presentation import own_key
from ...services.memory.staleness import footing
from ...workspace.projects import GLOBAL
from .reconcile import RECONCILE_JOB
from .worth import is_worth_keeping


async def keep(runtime: Runtime, entry: Entry) -> str | None:
    """Returns the memory's id, or None if the turn is not kept."""
    if not is_worth_keeping(entry.turn):
        log.info("skip session=%.8s: a chore", entry.session)
        return None
    memory, *shared = await memories_of(runtime, entry)
    files = summary.files_of(entry.turn.edited or entry.turn.read, entry.folder)
    memory.commit, memory.sketches = await footing(runtime, entry.folder, files, {})
    stored = await runtime.service(Memories).put([(one, None) for one in (memory, *shared)])
    ids = [one.id for one in stored if one.id]
    if stored[0].outcome != "known" or stored[0].id != entry.memory:
        await runtime.seen.add(entry.session, "", list(map(own_key, ids)))
        log.info("store %s %s session=%.8s project=%s", *stored[0], entry.session, memory.project)
    for one in () if entry.open else ids:
        await runtime.jobs.add(RECONCILE_JOB, one, key=one)
    return stored[0].id or None


async def memories_of(runtime: Runtime, entry: Entry) -> list[Memory]:
    """The turn's own, and a global one if it states a preference for every project."""
    turn, time = entry.turn, datetime.fromtimestamp(entry.time, UTC)
    kind, form = kinds.of_turn(turn), runtime.config[MemoryConfig].summary_format
    memory = Memory(
        text=summary.text_of(turn, entry.folder, form, kind, time),
        kind=kind,
        project=(await runtime.service(Memories).project_named(entry.project)).key,
        time=time,
        session=entry.session or None,
        files=summary.files_of(turn.edited + turn.read, entry.folder),
        source=entry.source,
    )
    if not (statement := kinds.for_every_project("\n".join(turn.prompts))):
        return [memory]
    source = global_source(entry.source)
    shared = msgspec.structs.replace(
        memory, text=statement, project=GLOBAL, files=[], source=source
    )
    return [memory, shared]


def global_source(source: str) -> str:
    return f"{source}/{GLOBAL}"


async def withdraw(runtime: Runtime, entry: Entry) -> None:
    """Takes back what was stored of a turn while it was still open."""
    memories = runtime.service(Memories)
    stored = await memories.store.from_sources([entry.source, global_source(entry.source)])
    await memories.erase([memory.id for memory in stored])
    await memories.store.writer.scrub()
