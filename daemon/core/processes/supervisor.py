"""Child processes that serve requests: started on demand, leased, and reaped when idle."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Generic, Protocol, TypeVar

from claude_hooks.client.common.backoff import pause_after
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.providers.child import Child
from claude_hooks.providers.errors import ProviderError, RefusedError

_FREE_CRASHES = 1
_FIRST_PAUSE, _LONGEST_PAUSE = 2, 300
_STEADY_SECONDS = 60  # a crash after this long does not follow on from the one before


class Service(Protocol):
    child: Child

    async def stop(self) -> None: ...


S = TypeVar("S", bound=Service)


class Supervised(Generic[S]):
    def __init__(self, runtime: Runtime, name: str, start: Callable[[], Awaitable[S]]) -> None:
        self.name = name
        self.idle_seconds = 0.0  # 0 for never
        self.running: S | None = None
        self.leases = 0
        self.last_used = 0.0
        self.crashes = 0  # in a row
        self.last_fault = ""
        self.last_crashed: S | None = None  # of those that had started
        self.released = asyncio.Event()  # set while there is no lease
        self.released.set()
        self._runtime, self._start = runtime, start
        self._starting: asyncio.Task[S | ProviderError] | None = None
        self._stopping: asyncio.Task[None] | None = None
        self._reaper: asyncio.TimerHandle | None = None
        self._barred_until = 0.0

    @property
    def is_live(self) -> bool:
        return bool(self.running or (self._starting and not self._starting.done()))

    @asynccontextmanager
    async def lease(self) -> AsyncIterator[S]:
        """It is never reaped during one. However many callers wait, it is started once."""
        self.leases += 1
        self.released.clear()
        try:
            yield self.running or await self._started()
        finally:
            self.leases -= 1
            self.last_used = time.monotonic()
            if not self.leases:
                self.released.set()
                self._reap_later()

    def set_idle_seconds(self, seconds: float) -> None:
        if seconds != self.idle_seconds:
            self.idle_seconds = seconds
            self._reap_later()

    def forgive(self) -> None:
        self._barred_until = 0

    async def stop(self) -> None:
        """At once, leased or not."""
        if self._starting and not self._starting.done():
            self._starting.cancel()
            await asyncio.wait([self._starting])
        if self.running:
            self.crashes = 0
        self._end()
        if self._stopping:
            await asyncio.shield(self._stopping)

    async def _started(self) -> S:
        if not self.is_live:
            if (pause := self._barred_until - time.monotonic()) > 0:
                raise RefusedError(f"{self.last_fault}; the next try is in {pause:.0f} s")
            self._starting = self._runtime.spawn(self._launch())
        starting = self._starting
        assert starting
        await asyncio.wait([starting])
        if starting.cancelled():
            raise RefusedError(f"{self.name} was stopped while it started")
        if isinstance(result := starting.result(), ProviderError):
            raise result
        return result

    async def _launch(self) -> S | ProviderError:
        if self._stopping:
            await asyncio.wait([self._stopping])  # it may hold the port
        try:
            service = self.running = await self._start()
        except ProviderError as error:
            self._crashed(str(error))
            return error
        log.info("%s has started", self.name)
        began = time.monotonic()

        def on_end(_: object) -> None:
            if self.running is service:
                self.last_crashed = service
                if time.monotonic() - began >= _STEADY_SECONDS:
                    self.crashes = 0
                self._crashed(f"{self.name} ended with {service.child.last_words}")
                self._end()

        service.child.ended.add_done_callback(on_end)
        self._reap_later()
        return service

    def _crashed(self, fault: str) -> None:
        log.warning("%s", fault)
        self.crashes, self.last_fault = self.crashes + 1, fault
        if self.crashes > _FREE_CRASHES:
            pause = pause_after(self.crashes, _FIRST_PAUSE, _LONGEST_PAUSE)
            self._barred_until = time.monotonic() + pause

    def _reap_later(self) -> None:
        if self._reaper:
            self._reaper.cancel()
        if self.running and self.idle_seconds:
            self._reaper = asyncio.get_running_loop().call_later(self.idle_seconds, self._reap)

    def _reap(self) -> None:
        if self.running and not self.leases:
            log.info("%s is idle and is stopped", self.name)
            self.crashes = 0
            self._end()

    def _end(self) -> None:
        service, self.running = self.running, None
        if service:
            self._stopping = asyncio.create_task(service.stop())
