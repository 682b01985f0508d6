"""The options that say which memories a command acts on."""

from typing import Annotated

import msgspec
from msgspec import Meta

from ....client.errors import UserError
from ...core.commands import Caller
from ...core.runtime import Runtime
from ...services.memory.memories import Memories
from ...services.projects import GLOBAL


class Place(msgspec.Struct, frozen=True):
    project: Annotated[
        str | None, Meta(title="DIR", description="This folder's project, not the current one.")
    ] = None
    global_: Annotated[bool, Meta(description="The memories that every project shares.")] = False

    async def key(self, runtime: Runtime, caller: Caller) -> str:
        if self.global_ and self.project:
            raise UserError("give --project or --global, not both")
        if self.global_:
            return GLOBAL
        folder = caller.folder(self.project)
        return (await runtime.service(Memories).project(folder, folder, caller.env)).key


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
        """As recall does, a project's search takes in the global memories."""
        keys = await self.keys(runtime, caller)
        return keys and tuple(dict.fromkeys([*keys, GLOBAL]))
