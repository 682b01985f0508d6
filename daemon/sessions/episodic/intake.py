"""Filling the archive: from each turn as it settles, and from earlier transcripts."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress

from claude_hooks.client.common import install_record
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.memory.store.memories import required
from claude_hooks.daemon.sessions.episodic import remote
from claude_hooks.daemon.sessions.episodic.archive import EpisodicArchive, exchange
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.recorder import Recorder
from claude_hooks.daemon.turns.recovery import imported_batches
from claude_hooks.daemon.turns.signals import SessionSettled, TurnSettled
from claude_hooks.daemon.turns.transcript_files import Transcript
from claude_hooks.providers.memory.records import Memory

SYNC_JOB = "episodic.sync"

_IDLE_SECONDS = 600  # a killed session never says that it has ended


async def after_turn(runtime: Runtime, signal: TurnSettled) -> None:
    await runtime.service(EpisodicArchive).put([exchange(signal.turn)])
    await remote.queue(runtime, signal.turn.session, _IDLE_SECONDS)


async def after_session(runtime: Runtime, signal: SessionSettled) -> None:
    await remote.queue(runtime, signal.session)


async def sync_job(runtime: Runtime, _: None) -> None:
    await sync(runtime, os.environ)


async def sync(runtime: Runtime, env: Mapping[str, str]) -> int:
    """Reads the transcripts that have grown. Returns the number of new exchanges."""
    required(runtime)
    archive, added = runtime.service(EpisodicArchive), 0
    store, watch = await archive.store(), runtime.service(Erasures).watch()
    places = known.usual_places(install_record.environments(runtime.state, env))
    found = await asyncio.to_thread(known.transcripts_in, places)
    for path, session, size, _ in found:
        if await store.setting(f"transcript:{path}") != size:
            await runtime.jobs.give_way()
            with suppress(FileNotFoundError):
                added += (new := await archive.put(await _read(runtime, path), watch=watch))
                await store.set_setting(f"transcript:{path}", size)
                if new:
                    await remote.queue(runtime, session)
    return added


async def _read(runtime: Runtime, path: str) -> list[Memory]:
    """The turns that the turn log admits. Reading them puts none into it."""
    recorder, turns = runtime.service(Recorder), dict[str, Turn]()
    async for origin, batch in imported_batches(runtime, Transcript(path), "/", {}):
        plan = await recorder.plan(origin, (), batch)
        turns |= plan.turns
    kept = [turn for turn in turns.values() if turn.prompts and not (turn.left_out or turn.agent)]
    for turn in kept:
        await recorder.place(turn, {})
    return list(map(exchange, kept))
