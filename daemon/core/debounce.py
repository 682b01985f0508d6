"""Background work that a burst of events asks for once. It is lost at exit, unlike a job."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable

from claude_hooks.daemon.core.runtime import Runtime

Work = Callable[[], Awaitable[object]]


class Debouncer:
    """Work of one key never overlaps. What is asked for meanwhile runs afterwards."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._timers: dict[Hashable, asyncio.TimerHandle] = {}
        self._due: dict[Hashable, Work] = {}
        self._running: dict[Hashable, asyncio.Task[None]] = {}

    def ask(self, key: Hashable, seconds: float, work: Work) -> None:
        """Replaces what is still waiting under that key."""
        if key in self._timers:
            self._timers[key].cancel()
        self._timers[key] = asyncio.get_running_loop().call_later(seconds, self._fire, key, work)

    def is_busy(self, key: Hashable) -> bool:
        return key in self._timers or key in self._running

    def cancel_all(self) -> None:
        self._due.clear()
        while self._timers:
            self._timers.popitem()[1].cancel()
        for task in self._running.values():
            task.cancel()

    def _fire(self, key: Hashable, work: Work) -> None:
        del self._timers[key]
        self._due[key] = work
        if key not in self._running:
            self._next(key)

    def _next(self, key: Hashable) -> None:
        self._running.pop(key, None)
        if work := self._due.pop(key, None):
            self._running[key] = self._runtime.spawn(self._run(work))
            self._running[key].add_done_callback(lambda _: self._next(key))

    async def _run(self, work: Work) -> None:
        await self._runtime.jobs.give_way()
        await work()
