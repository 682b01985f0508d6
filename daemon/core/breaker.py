"""A circuit breaker: after one failure nobody waits for a provider until a probe finds it well."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from msgspec import Struct

from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.providers.errors import ProviderError, UnreachableError

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0
_PAUSE_SHARE = 0.2  # of the outage so far
_QUIET_AFTER_BLIP = 1800
_RELAPSES = 3


class UnavailableError(UnreachableError):
    """The breaker knows, and tells the user."""


class Outage(Struct, frozen=True):
    """The problem to raise. The cause goes in place of {} in the message."""

    key: str
    message: str
    fix: str


class Breaker:
    def __init__(
        self,
        runtime: Runtime,
        outage: Outage | None,
        probe: Callable[[], Awaitable[object]],
        on_recovery: Callable[[], Awaitable[object]],
    ) -> None:
        self.fault = ""  # empty while calls go through
        self.outage = outage
        self._runtime = runtime
        self._probe, self._on_recovery = probe, on_recovery
        self._overdue: set[object] = set()
        self._mending: asyncio.Task[None] | None = None
        self._probing: asyncio.Task[str] | None = None
        self._quiet_until = 0.0
        self._trips = 0  # since real work last succeeded; a probe can pass where that fails
        self.since = 0.0  # the first of them, on the monotonic clock
        self._retired = False

    async def call(
        self, work: Callable[[], Awaitable[T]], seconds: float | None, patience: float | None = None
    ) -> T:
        """After `seconds` it has failed. After `patience` it goes on without the caller.

        Until it ends, other impatient callers are turned away at once.
        """
        if self.fault or (self._overdue and patience is not None):
            raise UnavailableError(self.fault or "it is busy with an earlier request")
        task = self._runtime.spawn(self._guarded(work, seconds))
        await asyncio.wait([task], timeout=patience)
        if not task.done():
            self._overdue.add(task)
            task.add_done_callback(self._overdue.discard)
            raise UnavailableError("it was too slow")
        if isinstance(result := task.result(), UnavailableError):
            raise result
        return result

    def note_success(self) -> None:
        if self._trips and not self.fault:
            self._trips = 0
            self._clear()

    def trip(self, cause: str) -> None:
        if self.fault or self._retired:
            return
        self.fault = cause
        self.since = self.since if self._trips else time.monotonic()
        self._trips += 1
        if time.monotonic() > self._quiet_until or self._trips >= _RELAPSES:
            self._report()
        self._stop_mending()
        self._mending = self._runtime.spawn(self._mend())

    async def probe_now(self) -> bool:
        """Whether it is well. Callers share one probe."""
        if self._probing is None or self._probing.done():
            self._probing = self._runtime.spawn(self._probed())
        probing = self._probing
        await asyncio.wait([probing])
        return not probing.cancelled() and not probing.result()

    def _stop_mending(self) -> None:
        if self._mending:
            self._mending.cancel()

    def retire(self) -> None:
        self._retired = True
        self._stop_mending()
        if self._probing and self._probing is not asyncio.current_task():
            self._probing.cancel()

    async def _guarded(
        self, work: Callable[[], Awaitable[T]], seconds: float | None
    ) -> T | UnavailableError:
        try:
            async with asyncio.timeout(seconds):
                result = await work()
        except Exception as error:  # a boundary: a provider may be a third party's
            self.trip(cause := cause_of(error, seconds))
            return UnavailableError(cause)
        self.note_success()
        return result

    async def _probed(self) -> str:
        try:
            await self._probe()
        except Exception as error:
            self.trip(cause := cause_of(error))
            self.fault = cause
            self._report()
            return cause
        if not self._retired:
            self.fault = ""
            if self._trips < _RELAPSES:
                self._clear()
            await self._on_recovery()
        return ""

    async def _mend(self) -> None:
        probes = 0
        while self.fault:
            pause = _PAUSE_SHARE * (time.monotonic() - self.since)
            await asyncio.sleep(min(max(pause, _FIRST_PAUSE), _LONGEST_PAUSE))
            probes += 1
            if self.fault:
                await self.probe_now()
        if probes == 1:  # one that is merely slow now and then is not news each time
            self._quiet_until = time.monotonic() + _QUIET_AFTER_BLIP

    def _clear(self) -> None:
        if self.outage and not self._retired:
            self._runtime.problems.clear(self.outage.key)

    def _report(self) -> None:
        if self.outage and not self._retired:
            message = self.outage.message.replace("{}", self.fault)
            self._runtime.problems.report_outage(self.outage.key, message, self.outage.fix)


def cause_of(error: Exception, seconds: float | None = None) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer within {seconds:g} s" if seconds else "no answer in time"
    if isinstance(error, ProviderError | OSError):
        return str(error) or type(error).__name__
    log.error("a provider failed", exc_info=error)
    return f"{type(error).__name__}: {error}"
