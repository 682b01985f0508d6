"""The options that say which memories a command acts on."""

from typing import Annotated

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.config import days_ago
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.workspace.projects import GLOBAL, Project, Projects
from claude_hooks.providers.memory.records import Filter, Kind


class Place(msgspec.Struct, frozen=True):
    project: Annotated[
        str | None, Meta(title="DIR", description="Another project, by its folder or key.")
    ] = None
    global_: Annotated[bool, Meta(description="The memories that every project shares.")] = False

    async def key(self, runtime: Runtime, caller: Caller) -> str:
        if self.global_ and self.project:
            raise UserError("give --project or --global, not both")
        return GLOBAL if self.global_ else (await self.here(runtime, caller)).key

    async def here(self, runtime: Runtime, caller: Caller) -> Project:
        if self.project and not caller.path(self.project).is_dir():
            key = (await runtime.service(Projects).meant_by(caller, self.project)).key
            return await runtime.service(Memories).project_named(key)
        folder = caller.folder(self.project)
        return await runtime.service(Memories).project(folder, folder, caller.env)


class Scope(Place, frozen=True):
    all: Annotated[bool, Meta(description="Every project.")] = False

    async def keys(self, runtime: Runtime, caller: Caller) -> tuple[str, ...] | None:
        if not self.all:
            return (await self.key(runtime, caller),)
        if self.global_ or self.project:
            raise UserError("--all goes with neither --project nor --global")
        await runtime.service(Memories).gather_all()
        return None

    async def keys_to_search(self, runtime: Runtime, caller: Caller) -> tuple[str, ...] | None:
        """As recall does, a project's search takes in the global and inner memories."""
        if self.all or self.global_:
            return await self.keys(runtime, caller)
        return (await self.here(runtime, caller)).recalled_keys


class Narrowing(msgspec.Struct, frozen=True):
    kind: Annotated[list[Kind], Meta(description="Only this kind; repeat it for several.")] = []
    tag: Annotated[
        list[str], Meta(description="Only with this tag; repeat it for all of several.")
    ] = []
    days: Annotated[float, Meta(ge=0, le=1e6, title="N", description="Only the last N days.")] = 0

    def of(self, projects: tuple[str, ...] | None) -> Filter:
        return Filter(projects, tuple(self.kind), tuple(self.tag), days_ago(self.days))
