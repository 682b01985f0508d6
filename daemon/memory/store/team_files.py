"""What memory asks of the feature that follows the team's file, which it cannot import."""

from typing import Protocol

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.memory.records import Memory


class Follower(Protocol):
    async def catch_up(self, project: Project, call: Call[Event] | None = None) -> None:
        """The project's memories then have what the file in this checkout says."""

    async def files_with(self, memory: Memory) -> list[str]:
        """Those into which it was shared."""


class TeamFiles:
    def __init__(self, runtime: Runtime) -> None:
        self.follower: Follower | None = None  # set by that feature

    async def catch_up(self, project: Project, call: Call[Event] | None = None) -> None:
        if self.follower:
            await self.follower.catch_up(project, call)

    async def holding(self, memory: Memory) -> list[str]:
        return await self.follower.files_with(memory) if self.follower else []
