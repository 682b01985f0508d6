"""The way from a hook to a sink: memory, then the outbox, then the server, all in order."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from claude_hooks.client.common.backoff import pause_after
from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.core.feature import Call, Check
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.telemetry.streams.config import QueueConfig
from claude_hooks.daemon.telemetry.streams.outbox import MOST_BYTES, Outbox, QueuedEvent
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.errors import RejectedError

Item = TypeVar("Item")

_GATHERING_SECONDS = 0.05  # by then the hook has been answered
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10
_PARTING_SECONDS = 2
_MOST_IN_MEMORY = 2000


class Stream(ABC, Generic[Item]):
    """An item may be sent twice, after a lost answer or a crash."""

    name: ClassVar[str]  # of its feature
    item_type: ClassVar[Any]
    keeps_content: ClassVar[bool] = False  # the sink stores what was said

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.is_connected = False
        self._outbox = runtime.service(Outbox)
        self._calls: deque[Call[Event]] = deque()
        self._bytes_held = self._overflow = 0
        self._offered, self._queued, self._tried = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self._address: object = None
        self._fault = ""
        self._taking = asyncio.Lock()

    @property
    @abstractmethod
    def config(self) -> QueueConfig: ...

    @property
    @abstractmethod
    def address(self) -> object:
        """Whatever of the config takes a new connection."""

    @property
    @abstractmethod
    def place(self) -> str:
        """For messages."""

    @abstractmethod
    async def items_for(self, call: Call[Event]) -> Sequence[Item]:
        """They are written to disk, and so are redacted."""

    @abstractmethod
    async def connect(self) -> None: ...

    @abstractmethod
    async def send(self, item: Item) -> None: ...

    @abstractmethod
    async def disconnect(self) -> None: ...

    def offer(self, call: Call[Event]) -> None:
        """All that a hook waits for."""
        if len(self._calls) >= _MOST_IN_MEMORY or self._bytes_held > MOST_BYTES:
            self._overflow += 1
        else:
            self._calls.append(call)
            self._bytes_held += len(call.payload)
        self._offered.set()

    def chores(self) -> list[Coroutine[Any, Any, None]]:
        """They run for as long as the stream does."""
        return [self._take_in(), self._deliver()]

    def note_loss(self) -> None:
        self.is_connected = False
        self._queued.set()

    async def start(self) -> None:
        if self._tasks and self.address != self._address:
            await self.stop()
        if not self._tasks:
            await self._outbox.open()
            self._address, self._fault = self.address, ""
            self._tried.clear()
            self._tasks = list(map(self.runtime.spawn, self.chores()))

    async def stop(self) -> None:
        if not self._tasks:
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(self.write_down(), _PARTING_SECONDS)
        tasks, self._tasks = self._tasks, []
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        self.is_connected = False
        await self.disconnect()

    async def first_try(self) -> None:
        """Waits a little for the first attempt to connect."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tried.wait(), 3)

    async def check(self) -> Check:
        await self.first_try()
        waiting, dropped = await self._outbox.counts(self.name)
        queue = f"{waiting + len(self._calls):,} waiting, {dropped:,} dropped"
        if self.is_connected and not self._fault:
            return Check(self.name, f"connected to {self.place}; {queue}")
        fault = self._fault or "no answer yet"
        return Check(self.name, f"{self.place}: {fault}; {queue}", self._fix)

    @property
    def _fix(self) -> str:
        return f"start the server, or correct [{self.name}] in config.toml"

    async def _take_in(self) -> None:
        while await self._offered.wait():
            await asyncio.sleep(_GATHERING_SECONDS)
            await self.runtime.jobs.give_way()
            self._offered.clear()
            await self.write_down()

    async def write_down(self) -> None:
        async with self._taking:
            while self._calls:
                calls = [self._calls.popleft() for _ in range(min(len(self._calls), 50))]
                self._bytes_held -= sum(len(call.payload) for call in calls)
                entries = [entry for call in calls for entry in await self._entries(call)]
                try:
                    surplus = await self._outbox.add(self.name, entries, self.config.queue_size)
                except Exception as error:  # a boundary, as for a full disk
                    await self._drop(len(entries), cause_of(error))
                else:
                    surplus, self._overflow = surplus + self._overflow, 0
                    await self._drop(surplus, "its queue is full")
                self._queued.set()

    async def _entries(self, call: Call[Event]) -> list[QueuedEvent]:
        try:
            if not (items := await self.items_for(call)):
                return []
            project = await self.runtime.service(Projects).at(call.cwd, call.start_folder, call.env)
            session = call.event.session_id
            return [QueuedEvent(project.key, session, msgspec.json.encode(one)) for one in items]
        except Exception as error:  # a boundary: the next event may be sound
            await self._drop(1, cause_of(error))
            return []

    async def _drop(self, count: int, cause: str) -> None:
        if not count:
            return
        message = f"Events for {self.name} were dropped, since {cause}"
        fix = "`claude-hooks doctor` counts them, and checks the server"
        self.runtime.problems.report(f"{self.name}.dropped", message, fix, incident=True)
        with suppress(Exception):  # the outbox may be what failed
            await self._outbox.note_dropped(self.name, count)

    async def _deliver(self) -> None:
        key, failures = f"{self.name}.server", 0
        await self.runtime.after_start()
        while True:
            self._queued.clear()
            try:
                if not self.is_connected:
                    await self.disconnect()
                    await self.connect()
                    self.is_connected = True
                is_done = await self._send_some()
            except Exception as error:  # a boundary: what is unsent stays in the outbox
                self.is_connected, self._fault = False, cause_of(error)
                self._tried.set()
                if (failures := failures + 1) > 1:  # a kept connection may have gone stale
                    message = f"Events for {self.name} are waiting for {self.place}: {self._fault}"
                    self.runtime.problems.report_outage(key, message, self._fix)
                await asyncio.sleep(pause_after(failures, _FIRST_PAUSE, _LONGEST_PAUSE))
                continue
            self._fault, failures = "", 0
            self._tried.set()
            self.runtime.problems.clear(key)
            if is_done:
                await self._queued.wait()

    async def _send_some(self) -> bool:
        """Returns whether there was nothing left."""
        rows, last = await self._outbox.first(self.name), 0
        try:
            for number, item in rows:
                await self.runtime.jobs.give_way()
                try:
                    await self.send(msgspec.json.decode(item, type=self.item_type))
                except (RejectedError, msgspec.MsgspecError) as error:
                    await self._drop(1, f"one was refused ({error})")
                last = number
        finally:
            if last:
                await self._outbox.remove_through(self.name, last)
        return not rows
