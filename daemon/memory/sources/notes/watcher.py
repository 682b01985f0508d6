"""Noticing edits. Nothing runs unless some folder is followed."""

import asyncio
import os
from contextlib import closing

from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.folder_watch import FolderWatch
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.sources.markdown import SUFFIXES
from claude_hooks.daemon.memory.sources.notes.index import NotesIndex
from claude_hooks.daemon.memory.sources.notes.scanning import Listing
from claude_hooks.daemon.memory.store.memories import is_running

_LONGEST_PAUSE = 120
_PROBLEM = "notes.following"


class Follower:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._task: asyncio.Task[None] | None = None
        self._watch: FolderWatch | None = None
        self._listings: dict[str, Listing] = {}

    def poke(self) -> None:
        """Has every folder listed, for the changes of which the system does not tell."""
        if self._watch:
            self._watch.wake()

    async def restart(self) -> None:
        folders = await self._runtime.service(NotesIndex).folders()
        self.stop()
        if folders:
            self._watch = FolderWatch(self._matters)
            self._task = self._runtime.spawn(self._follow(self._watch))

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task, self._watch, self._listings = None, None, {}

    def _matters(self, path: str) -> bool:
        marker = self._runtime.config[General].disable_marker_filename
        return path.lower().endswith(SUFFIXES) or os.path.basename(path) == marker

    async def _follow(self, watch: FolderWatch) -> None:
        await self._runtime.after_start()
        with closing(watch):
            while True:
                try:
                    if is_running(self._runtime):
                        await self._catch_up()
                        watch.follow(
                            one for seen in self._listings.values() for one in seen.folders
                        )
                        self._runtime.problems.clear(_PROBLEM)
                except Exception as error:  # a boundary: the next round may succeed
                    log.exception("following notes failed")
                    message = f"Edits to notes are not being followed: {error}"
                    self._runtime.problems.report(_PROBLEM, message, "see `claude-hooks doctor`")
                await watch.wait(_LONGEST_PAUSE)

    async def _catch_up(self) -> None:
        index = self._runtime.service(NotesIndex)
        await self._runtime.jobs.give_way()
        async with index.lock:
            for one in await index.folders():
                listing = await index.look(one)
                earlier = self._listings.pop(one.folder, None)
                if listing:
                    if not earlier or earlier.stamps != listing.stamps:
                        await index.update(one, listing)
                    self._listings[one.folder] = listing
