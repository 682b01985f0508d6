"""Reaching a back end's outbox from the event loop."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import apsw

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.links import Link
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.providers.backends import Space
from claude_hooks.providers.memory.changes import ChangeOutbox

T = TypeVar("T")
OnProgress = Callable[[int, int | None], Awaitable[None]]


async def in_outbox(runtime: Runtime, link: Link, work: Callable[[ChangeOutbox], T]) -> T:
    """On the writer's thread, which no prompt waits for."""

    def run(connection: apsw.Connection) -> T:
        return work(ChangeOutbox(connection, link.name, link.limit))

    return await runtime.service(Memories).store.writer.run(run)


def space_of(runtime: Runtime) -> Space:
    store = runtime.service(Memories).store
    return Space(store.embedder, store.dimensions)
