"""Running work that would hold the GIL in a process of its own, which is reaped when idle."""

import asyncio
import itertools
import os
import pickle
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from claude_hooks.client import launch
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.processes import worker_main
from claude_hooks.daemon.core.processes.supervisor import Supervised
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.providers.child import Child
from claude_hooks.providers.errors import UnreachableError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_IDLE_SECONDS = 300


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        self._supervised = Supervised(runtime, "the worker process", _Process.start)
        self._supervised.set_idle_seconds(_IDLE_SECONDS)
        runtime.on_exit.push_async_callback(self._supervised.stop)

    def kept(self) -> AbstractAsyncContextManager[object]:
        """It is started, and not reaped meanwhile."""
        return self._supervised.lease()

    async def call(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """`function` is one at a module's top level. A UserError of its own comes through."""
        async with self._supervised.lease() as process:
            result: T = await process.call(function, arguments)
            return result


class _Process:
    def __init__(self, child: Child) -> None:
        self.child = child
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[tuple[Any, str]]] = {}
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def start(cls) -> "_Process":
        command = launch.module_command(worker_main.__name__)
        return cls(await Child.start(command, os.environ, Path(Path.home().anchor), talks=True))

    async def call(self, function: object, arguments: object) -> Any:
        number = next(self._numbers)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self.child.write(worker_main.frame((number, pickle.dumps((function, arguments)))))
            await asyncio.wait([answer, self._reader], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
        if not answer.done():
            await self.child.stop()
            raise UnreachableError(f"the worker process ended with {self.child.last_words}")
        result, trace = answer.result()
        if trace:
            log.error("the worker process failed: %s", trace)
        if isinstance(result, Exception):
            raise result
        return result

    async def stop(self) -> None:
        await self.child.stop()
        self._reader.cancel()

    async def _read(self) -> None:
        pending, start = bytearray(), worker_main.HEADER_BYTES
        async for chunk in self.child.output():
            pending += chunk
            while len(pending) >= (end := start + int.from_bytes(pending[:start])):
                number, result, trace = pickle.loads(pending[start:end])
                del pending[:end]
                if number in self._waiting:
                    self._waiting[number].set_result((result, trace))
