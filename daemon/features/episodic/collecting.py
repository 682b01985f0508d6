"""Filling the archive: from each turn as it settles, and from earlier transcripts."""

import asyncio
import math
from contextlib import suppress
from pathlib import Path

from ....client import paths
from ....providers.memory.records import Memory
from ....providers.memory.tombstones import origin_mark
from ...core.runtime import Runtime
from ...services.memory import past
from ...services.memory.barring import is_barred
from ...services.memory.config import MemoryConfig
from ...services.memory.ledger import Entry, Ledger
from ...services.memory.memories import required
from ...services.memory.signals import SessionSettled, TurnSettled
from ...turns.erasure import Erasures
from . import sharing
from .archive import Archive, exchange

SYNC_JOB = "episodic.sync"

_IDLE_SECONDS = 600  # a killed session never says that it has ended


async def after_turn(runtime: Runtime, signal: TurnSettled) -> None:
    await runtime.service(Archive).put([_exchange_of(signal.entry)])
    await sharing.queue(runtime, signal.entry.session, _IDLE_SECONDS)


async def after_session(runtime: Runtime, signal: SessionSettled) -> None:
    await sharing.queue(runtime, signal.session)


async def sync_job(runtime: Runtime, _: None) -> None:
    await sync(runtime, paths.claude_folder())


async def sync(runtime: Runtime, claude_folder: Path) -> int:
    """Reads the transcripts that have grown. Returns the number of new exchanges."""
    required(runtime)
    archive, added = runtime.service(Archive), 0
    store, watch = await archive.store(), runtime.service(Erasures).watch()
    for path, size in (
        await asyncio.to_thread(past.transcripts_in, [claude_folder / "projects"])
    ).items():
        if await store.setting(f"transcript:{path}") != size:
            await runtime.jobs.give_way()
            with suppress(FileNotFoundError):
                added += (new := await archive.put(await _read(runtime, path), watch=watch))
                await store.set_setting(f"transcript:{path}", size)
                if new:
                    await sharing.queue(runtime, path.stem)
    return added


async def _read(runtime: Runtime, path: Path) -> list[Memory]:
    """Where our hooks ran, only what they kept: any other turn may have been opted out."""
    transcript = past.Transcript(path)
    turns = await asyncio.to_thread(lambda: list(transcript.turns()))
    if not turns or origin_mark(path.stem) in required(runtime).tombstones:
        return []
    hooked = await asyncio.to_thread(transcript.ran_our_hooks)
    hooked_since = past.capturing_since(runtime) if hooked else math.inf
    outcomes = await Ledger(runtime.database).outcomes(path.stem)
    start, found = next(iter(turns[0].folders), "/"), []
    for turn in turns:
        entry = await past.entry_of(runtime, path, turn, start, {})
        witnessed = turn.prompt_id in outcomes or entry.time > hooked_since
        unwanted = turn.unattended and not runtime.config[MemoryConfig].capture_unattended
        if not (
            unwanted
            or (witnessed and not outcomes.get(turn.prompt_id))
            or is_barred(runtime, entry)
        ):
            found.append(_exchange_of(entry))
    return found


def _exchange_of(entry: Entry) -> Memory:
    return exchange(entry.turn, entry.project, entry.session, entry.key, entry.time)
