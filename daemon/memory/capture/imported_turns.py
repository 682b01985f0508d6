"""The work on imported turns that depends on their order: rules, links, merging and primers.

An import stores the newest sessions first, so that they can be searched at once. Their turns wait
here, and are followed up oldest first when it ends, however it ends.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager

import apsw

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.capture.reconcile import reconcile
from claude_hooks.daemon.memory.capture.revisions import link_to_overturned
from claude_hooks.daemon.memory.rules import from_turns as rules
from claude_hooks.daemon.memory.store.memories import TURNS_KEPT_UNTIL, Memories
from claude_hooks.daemon.turns import log
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.recorder import Recorder
from claude_hooks.daemon.turns.signals import TurnsImported
from claude_hooks.providers.database import Migration

AFTER_IMPORT_JOB, IMPORTED_TASK_JOB = "after import", "imported task"
MIGRATION = Migration(
    "imported turns",
    """CREATE TABLE imported_turns (source TEXT NOT NULL UNIQUE, session TEXT NOT NULL,
        time REAL NOT NULL, is_new INTEGER NOT NULL DEFAULT 0, waits INTEGER NOT NULL DEFAULT 1);
    CREATE INDEX imported_turns_waiting ON imported_turns (time) WHERE waits""",
)
_PAGE = 50


class ImportedTurns:
    """A row stays until its session's import is complete: older turns may still come."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._database = runtime, runtime.database
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def importing(self) -> AsyncIterator[None]:
        """One import at a time. The job waits for its end, and outlives the daemon."""
        async with self._lock:
            await self._runtime.jobs.add(AFTER_IMPORT_JOB, None, key="")
            yield

    async def add(self, turn: Turn) -> None:
        query = """INSERT INTO imported_turns (source, session, time) VALUES (?, ?, ?)
            ON CONFLICT DO UPDATE SET waits = 1"""
        await self._database.query(query, turn.source, turn.session, turn.time)

    async def mark_as_new(self, turn: Turn) -> None:
        """It has added a memory or changed one."""
        query = "UPDATE imported_turns SET is_new = 1 WHERE source = ?"
        await self._database.query(query, turn.source)

    async def complete(
        self, sessions: Collection[str], progress: Callable[[int, int], Awaitable[None]]
    ) -> None:
        """What an interrupted import of these sessions followed up is followed up again."""
        among = "session IN (SELECT value FROM json_each(?))"
        listed = json.dumps(list(sessions))
        await self._database.query(f"UPDATE imported_turns SET waits = 1 WHERE {among}", listed)
        query = "SELECT count(*) FROM imported_turns WHERE waits"
        done, ((total,),) = 0, await self._database.query(query)
        while count := await self._follow_up_oldest():
            await progress(done := done + count, total)
        await self._database.query(f"DELETE FROM imported_turns WHERE {among}", listed)

    async def follow_up_the_rest(self) -> None:
        async with self._lock:
            while await self._follow_up_oldest():
                pass

    async def _follow_up_oldest(self) -> int:
        runtime, recorder = self._runtime, self._runtime.service(Recorder)
        query = "SELECT source, is_new FROM imported_turns WHERE waits ORDER BY time, rowid LIMIT ?"
        if not (is_new := dict(await self._database.query(query, _PAGE))):
            return 0
        await runtime.jobs.give_way()
        async with recorder.lock:  # so that none is forgotten meanwhile
            logged = {one.source: one for one in await recorder.log.named(is_new, [])}
            turns = [logged[one] for one in is_new if one in logged and not logged[one].left_out]
            await rules.take_from(runtime, turns, imported=True)
            tasks = (turn.memory for turn in turns if turn.memory and is_new[turn.source])
            for task in dict.fromkeys(tasks):
                await runtime.jobs.add(IMPORTED_TASK_JOB, task, key=task)
            settled = [turn for turn in turns if turn.settled]
            await runtime.tell(TurnsImported(settled))
            for turn in settled:
                turn.settled = time.time()  # a rebuild takes turns in this order
            await runtime.service(Memories).store.set_setting(TURNS_KEPT_UNTIL, str(time.time()))
            await self._database.run(_note_followed_up, list(is_new), settled)
        return len(is_new)


async def after_import(runtime: Runtime, _: None) -> None:
    await runtime.service(ImportedTurns).follow_up_the_rest()


async def settle_task(runtime: Runtime, memory_id: str) -> None:
    await link_to_overturned(runtime, memory_id, in_hindsight=True)
    await reconcile(runtime, memory_id)


def _note_followed_up(connection: apsw.Connection, sources: list[str], turns: list[Turn]) -> None:
    for turn in turns:
        log.write(connection, turn)
    query = "UPDATE imported_turns SET waits = 0 WHERE source = ?"
    connection.executemany(query, [(source,) for source in sources])
