"""The running daemon as features see it."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, ExitStack
from typing import Any, TypeVar

from claude_hooks.client.common import network
from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core import jobs, seen
from claude_hooks.daemon.core.config import Schema
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.problems import Problems
from claude_hooks.providers.database import DAMAGED, Database

S = TypeVar("S")
Hear = Callable[["Runtime", Any], Awaitable[None]]

UPGRADE_BACKUP = "state-before-upgrade.db"

# From when the daemon listens, until the shim that started it has connected, and has been answered.
_CONNECTING_SECONDS, _ANSWERING_SECONDS = 0.02, 0.6


class Runtime(Host):
    def __init__(self, state: State, schema: Schema) -> None:
        super().__init__(state, schema)
        self.problems = Problems(state.problems)
        self.database = Database(
            state.database, on_damage=self._notice_damage, backup=state.backups / UPGRADE_BACKUP
        )
        self.database_is_renewed = False  # until the turn log has filled its gaps
        self.jobs = jobs.JobQueue(self.database, self.problems)
        self.seen = seen.Seen(self.database)
        self.stopping = asyncio.Event()
        self.on_exit = AsyncExitStack()
        self.trailing: set[asyncio.Task[Any]] = set()  # at work on a hook that has been answered
        # The seconds that handlers have lately taken, by feature and event.
        self.latency: dict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=500))
        # By feature, in registry order: each signal that it hears, and with what.
        self.listeners: dict[str, Sequence[tuple[type, Hear]]] = {}
        self._hold_on_jobs = ExitStack()
        self._past_start = asyncio.Event()
        self._past_start.set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._renewal: asyncio.Task[None] | None = None
        self._start_features: Callable[[], Awaitable[None]] | None = None  # once it is open

    def service(self, kind: Callable[["Runtime"], S]) -> S:
        """The one instance of `kind`, made on first use."""
        if kind not in self._services:
            self._services[kind] = kind(self)
        service: S = self._services[kind]
        return service

    def spawn(self, work: Coroutine[Any, Any, S]) -> asyncio.Task[S]:
        """For work that may be lost at exit. What must not be lost is a job."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def spawn_trailing(self, work: Coroutine[Any, Any, S]) -> asyncio.Task[S]:
        """For the rest of a hook's work, which `claude-hooks-daemon-ctl wait` waits for."""
        self.trailing.add(task := self.spawn(work))
        task.add_done_callback(self.trailing.discard)
        return task

    def hold_background(self) -> None:
        """While the daemon starts. One of the first jobs loads the model."""
        self._hold_on_jobs.enter_context(self.jobs.held())
        self._past_start.clear()

    def release_background(self) -> None:
        """Once it listens."""
        loop = asyncio.get_running_loop()
        loop.call_later(_CONNECTING_SECONDS, self._hold_on_jobs.close)
        loop.call_later(_ANSWERING_SECONDS, self._past_start.set)

    async def after_start(self) -> None:
        """For heavy imports, which would hold up the hook that has started the daemon."""
        await self._past_start.wait()

    async def tell(self, signal: object) -> None:
        """To every feature that listens for it. One that fails gets a problem raised."""
        for feature, listeners in self.listeners.items():
            key = f"{feature}.hearing.{type(signal).__name__}"
            try:
                for kind, hear in listeners:
                    if kind is type(signal):
                        await hear(self, signal)
                        self.problems.clear(key)
            except Exception as error:  # a boundary: the teller's own work is done
                log.exception("%s failed", key)
                message = f"The {feature} feature failed on {type(signal).__name__}: {error}"
                fix = "if it recurs, see `claude-hooks-daemon-ctl tail`"
                self.problems.report(key, message, fix, incident=True)

    async def open(self, start_features: Callable[[], Awaitable[None]]) -> None:
        """`start_features` is called again whenever a damaged database has been replaced."""
        network.adopt_saved(self.state)
        try:
            await self._open_database()
        except DAMAGED as error:
            await self._renew_database(str(error))
        self._start_features = start_features
        await start_features()
        if self._renewal:
            await self._renewal

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.on_exit.aclose()
        await self.database.close()

    def _notice_damage(self) -> None:
        async def renew(start_features: Callable[[], Awaitable[None]]) -> None:
            await self._renew_database(await self.database.damage() or "an index is wrong")
            await start_features()

        if self._start_features and (self._renewal is None or self._renewal.done()):
            self._renewal = self.spawn(renew(self._start_features))

    async def _renew_database(self, damage: str) -> None:
        kept = await self.database.set_aside(salvage=True)
        self.database_is_renewed = True
        await self._open_database()
        self.problems.report(
            "state-database",
            f"{self.state.database} was damaged ({damage[:100]}) and is set aside as {kept}."
            " What could be read was kept, and turns come back from their transcripts",
            "see whether any `trust` or `project merge` must be redone",
            incident=True,
            urgent=True,
        )

    async def _open_database(self) -> None:
        await self.database.migrate("core", [*jobs.MIGRATIONS, *seen.MIGRATIONS])
        await self.seen.prune()
        await self.jobs.retry_failed()  # a restart or an upgrade may have mended the cause

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("background work failed", exc_info=error)
