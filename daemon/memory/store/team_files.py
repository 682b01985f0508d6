"""What memory asks of the feature that follows the team's file, which it cannot import."""

from typing import Protocol

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.memory import anchors
from claude_hooks.providers.memory.records import Memory


class Follower(Protocol):
    async def catch_up(self, project: Project, call: Call[Event] | None = None) -> None:
        """The project's memories then have what the file in this checkout says."""

    async def files_with(self, memory: Memory) -> list[str]:
        """Those into which it was shared."""


class TeamFiles:
    def __init__(self, runtime: Runtime) -> None:
        self.follower: Follower | None = None  # set by that feature while it is on
        self._runtime = runtime
        self._cleared_at = -1  # the store's count of reshapes

    async def catch_up(self, project: Project, call: Call[Event] | None = None) -> None:
        if self.follower:
            self._cleared_at = -1
            await self.follower.catch_up(project, call)
        else:
            await self._clear()

    async def holding(self, memory: Memory) -> list[str]:
        return await self.follower.files_with(memory) if self.follower else []

    async def _clear(self) -> None:
        """What nothing follows any more. One that is marked wrong stays, to keep its mark."""
        store = self._runtime.service(Memories).store
        if (reshapes := store.reshapes) == self._cleared_at:
            return
        found = await store.anchored([anchors.FOLLOWED], None)
        if ids := [one.id for one in found if not one.is_marked("wrong")]:
            await store.write(lambda writer: writer.erase(ids))
        self._cleared_at = reshapes
