"""The running daemon as features see it, and the starting and stopping of features."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any, TypeVar

import msgspec

from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core import jobs, seen
from claude_hooks.daemon.core.config import Logging
from claude_hooks.daemon.core.feature import Feature, Hook, Job, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.log import LogFile, log
from claude_hooks.daemon.core.problems import Problems
from claude_hooks.providers.database import DAMAGED, Database, NewerDatabaseError

S = TypeVar("S")

UPGRADE_BACKUP = "state-before-upgrade.db"

_STARTING_SECONDS = 0.8


class Runtime(Host):
    def __init__(self, state: State, features: Sequence[Feature], log_file: LogFile) -> None:
        super().__init__(state, features)
        self.problems = Problems(state.problems)
        self.database = Database(
            state.database, on_damage=self._notice_damage, backup=state.backups / UPGRADE_BACKUP
        )
        self.database_is_renewed = False  # until the turn log has filled its gaps
        self.jobs = jobs.JobQueue(self.database, self.problems)
        self.seen = seen.Seen(self.database)
        self.stopping = asyncio.Event()
        self.on_exit = AsyncExitStack()
        self.failed: set[str] = set()  # features that are on but could not start
        self.trailing: set[asyncio.Task[Any]] = set()  # at work on a hook that has been answered
        # The seconds that handlers have lately taken, by feature and event.
        self.latency: dict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=500))
        self._log_file, self._began = log_file, time.monotonic()
        self._started: dict[str, Parts] = {}
        self._hooks: dict[type, list[tuple[Feature, Hook]]] = {}  # of those, by event
        self._services: dict[object, Any] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._reconfiguring = asyncio.Lock()
        self._renewal: asyncio.Task[None] | None = None
        self._is_open = False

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

    async def after_start(self) -> None:
        """For heavy imports, which would hold up the hook that has started the daemon."""
        await asyncio.sleep(self._began + _STARTING_SECONDS - time.monotonic())

    def active(self) -> list[tuple[Feature, Parts]]:
        return [(f, self._started[f.name]) for f in self.features if f.name in self._started]

    def hooks_for(self, event: type) -> list[tuple[Feature, Hook]]:
        if event not in self._hooks:
            every = ((feature, hook) for feature, parts in self.active() for hook in parts.hooks)
            self._hooks[event] = [pair for pair in every if pair[1].event is event]
        return self._hooks[event]

    async def tell(self, signal: object, *, even_if_off: bool = False) -> list[str]:
        """Returns the names of the features that failed to hear it, each with a problem raised."""
        failed = []
        for feature in self.features:
            key = f"{feature.name}.hearing.{type(signal).__name__}"
            try:
                parts = self._started.get(feature.name)
                if parts is None and even_if_off:
                    parts = await asyncio.to_thread(feature.load)
                for listener in parts.listeners if parts else ():
                    if listener.signal is type(signal):
                        await listener.hear(self, signal)
                        self.problems.clear(key)
            except Exception as error:  # a boundary: the teller's own work is done
                log.exception("%s failed", key)
                message = f"The {feature.name} feature failed on {type(signal).__name__}: {error}"
                fix = "if it recurs, see `claude-hooks-daemon-ctl tail`"
                self.problems.report(key, message, fix, incident=True)
                failed.append(feature.name)
        return failed

    async def start(self) -> None:
        self._log_file.configure(self.config[Logging])
        try:
            await self._open_database()
        except DAMAGED as error:
            await self._renew_database(str(error))
        self._is_open = True
        await self.apply_config()
        if self._renewal:
            await self._renewal

    def spool_must_wait(self) -> bool:
        return any(one.holds_spool and one.name in self.failed for one in self.features)

    def _notice_damage(self) -> None:
        async def renew() -> None:
            await self._renew_database(await self.database.damage() or "an index is wrong")
            await self.apply_config()

        if self._is_open and (self._renewal is None or self._renewal.done()):
            self._renewal = self.spawn(renew())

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

    async def refresh(self) -> None:
        """Applies any change to the config. Called before each request, so nothing polls."""
        if self.config_file.refresh():
            await asyncio.shield(self.spawn(self.apply_config()))
        elif self._reconfiguring.locked():
            async with self._reconfiguring:
                pass

    async def close(self) -> None:
        for name in list(self._started):
            await self._stop_feature(name)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.on_exit.aclose()
        await self.database.close()

    def _likeliest_first(self) -> Iterator[Parts]:
        return reversed(list(self._started.values()))

    async def _open_database(self) -> None:
        await self.database.migrate("core", [*jobs.MIGRATIONS, *seen.MIGRATIONS])
        await self.seen.prune()
        await self.jobs.retry_failed()  # a restart or an upgrade may have mended the cause

    async def apply_config(self) -> None:
        async with self._reconfiguring:
            if self.config_file.error:
                fix = "correct it; until then the last good settings stay in force"
                self.problems.report("config", self.config_file.error, fix)
            else:
                self.problems.clear("config")
                self.config_file.keep_as_last_good()
            self._log_file.configure(self.config[Logging])
            # In rounds, since a start may need another feature's tables, and a job its listeners.
            loaded = []
            for feature in self.features:
                async with self._reporting_faults(feature):
                    if self.is_enabled(feature):
                        loaded.append((feature, await self._load(feature)))
                    else:
                        await self._turn_off(feature.name)
                        if feature.when_off:
                            feature.when_off(self)
            for feature, parts in loaded:
                async with self._reporting_faults(feature):
                    await self._start_feature(feature.name, parts)
            for job in (job for parts in self._started.values() for job in parts.jobs):
                if not self.jobs.serves(job.kind):
                    self.jobs.serve(job.kind, partial(self._run_job, job))

    @asynccontextmanager
    async def _reporting_faults(self, feature: Feature) -> AsyncIterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, NewerDatabaseError) and feature.config is None:
                raise  # without it, not even `status` could say why
            log.exception("feature %s failed to start", feature.name)
            await self._stop_feature(feature.name)
            self.failed.add(feature.name)
            self.problems.report(
                f"feature.{feature.name}",
                f"The {feature.name} feature could not start: {error}",
                "mend the cause, then run `claude-hooks-daemon-ctl restart`",
            )

    async def _load(self, feature: Feature) -> Parts:
        parts = self._started.get(feature.name) or await asyncio.to_thread(feature.load)
        await self.database.migrate(feature.name, parts.migrations)
        return parts

    async def _start_feature(self, name: str, parts: Parts) -> None:
        if parts.start:
            await parts.start(self)
        self._started[name], self._hooks = parts, {}
        self._clear_failure(name)

    async def _turn_off(self, name: str) -> None:
        await self._stop_feature(name)
        for problem in self.problems.all():
            if problem.key.partition(".")[0] == name:
                self.problems.clear(problem.key)
        self._clear_failure(name)

    def _clear_failure(self, name: str) -> None:
        self.failed.discard(name)
        self.problems.clear(f"feature.{name}")

    async def _stop_feature(self, name: str) -> None:
        parts, self._hooks = self._started.pop(name, Parts()), {}
        for job in parts.jobs:
            await self.jobs.retire(job.kind)
        if parts.stop:
            await parts.stop(self)

    async def _run_job(self, job: Job, payload: bytes) -> None:
        await job.run(self, msgspec.json.decode(payload, type=job.payload))

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("background work failed", exc_info=error)
