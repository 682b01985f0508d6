"""Noticing edits, with a timer that runs only while some folder is followed."""

import asyncio
import time

from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.sources.notes.index import NotesIndex
from claude_hooks.daemon.memory.sources.notes.scanning import Listing
from claude_hooks.daemon.memory.store.memories import is_running

_TICK_SECONDS = 2
_IDLE_SHARE = 0.002  # of the time may go on listing whole folders
_LONGEST_PAUSE = 120
_PROBLEM = "notes.following"


class Follower:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._task: asyncio.Task[None] | None = None
        self._listings: dict[str, Listing] = {}
        self._due = 0.0

    def poke(self) -> None:
        """The next tick lists every folder."""
        self._due = 0

    async def restart(self) -> None:
        self.stop()
        if await self._runtime.service(NotesIndex).folders():
            self._task = self._runtime.spawn(self._follow())

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task, self._listings, self._due = None, {}, 0

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            try:
                if is_running(self._runtime) and await self._is_due():
                    await self._catch_up()
                    self._runtime.problems.clear(_PROBLEM)
            except Exception as error:  # a boundary: the next round may succeed
                log.exception("following notes failed")
                message = f"Edits to notes are not being followed: {error}"
                self._runtime.problems.report(_PROBLEM, message, "see `claude-hooks doctor`")
                await asyncio.sleep(_LONGEST_PAUSE)

    async def _is_due(self) -> bool:
        return time.monotonic() >= self._due or not await asyncio.to_thread(
            lambda: all(listing.seems_current() for listing in self._listings.values())
        )

    async def _catch_up(self) -> None:
        index, spent = self._runtime.service(NotesIndex), 0.0
        await self._runtime.jobs.give_way()
        async with index.lock:
            for one in await index.folders():
                began = time.monotonic()
                listing = await index.look(one)
                spent += time.monotonic() - began
                earlier = self._listings.pop(one.folder, None)
                if listing:
                    if not earlier or earlier.stamps != listing.stamps:
                        await index.update(one, listing)
                    self._listings[one.folder] = listing
        self._due = time.monotonic() + min(spent / _IDLE_SHARE, _LONGEST_PAUSE)
