"""The kept connection to each back end that is on, behind its circuit breaker."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial

from claude_hooks.daemon.core.breaker import Breaker, Outage, UnavailableError
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.config import BackendConfig, SharedConfig
from claude_hooks.daemon.memory.backends.registry import KINDS
from claude_hooks.providers.backends import Backend, Found, Search, Shared
from claude_hooks.providers.errors import UnreachableError
from claude_hooks.providers.memory.project_limit import GLOBAL, is_within

_PROGRAM_START_SECONDS = 90  # it may have a package to fetch and a model to load
_TRIAL = Search("connection check", ("global",), 1)


def settings_of(host: Host, name: str) -> BackendConfig:
    settings = host.config.tables[f"providers.{name}"]
    assert isinstance(settings, BackendConfig)
    return settings


async def verified(backend: Backend, settings: BackendConfig) -> str:
    """Connects and makes a real search. Returns its description."""
    starting = _PROGRAM_START_SECONDS if getattr(settings, "command", None) else 0
    async with asyncio.timeout(settings.timeout + starting):
        description = await backend.connect()
        await backend.search(_TRIAL)
    return description


class Link:
    def __init__(
        self,
        runtime: Runtime,
        name: str,
        settings: BackendConfig,
        earlier: asyncio.Task[None] | None = None,
    ) -> None:
        """`earlier` is the closing of its predecessor, whose program may hold the same files."""
        self.name, self.kind, self.settings = name, KINDS[name], settings
        self.limit = settings.projects if isinstance(settings, SharedConfig) else ()
        self.watching: asyncio.Task[None] | None = None  # for one that announces no changes
        self.job = f"share.{name}"
        self.description = ""  # empty until it has connected
        self.lock = asyncio.Lock()  # one exchange of changes at a time
        self.failed_exchanges = 0  # in a row
        self._runtime = runtime
        self._earlier = earlier
        self._waited_for_start = self._only_slow = False
        self._failed_search: Search | None = None  # the fairest probe
        fix = "see to the server"
        if name == "folder":
            fix = "mount the folder, fill it again with `claude-hooks setup --folder PATH`"
        outage = Outage(
            f"provider.{name}",
            f"The {name} back end is failing ({{}}). Recall goes on without it, and no turn"
            " is lost",
            f"{fix}, or correct [providers.{name}] in the config",
        )
        self.breaker = Breaker(
            runtime, outage if settings.enabled else None, self._probe, self.wake
        )
        self.starting = runtime.spawn(self.breaker.probe_now())

    @cached_property
    def backend(self) -> Backend:
        index = [self._runtime.state.root / self.kind.index] if self.kind.index else []
        backend = self.kind.open(self.settings, *index)
        if isinstance(backend, Shared) and self.settings.enabled:
            backend.watch(lambda: self._runtime.spawn(self.wake()))
        return backend

    @property
    def address(self) -> str:
        return hashlib.sha256(repr(self.settings.address).encode()).hexdigest()[:16]

    @property
    def is_up(self) -> bool:
        """One that is too slow for a prompt can still be sent changes."""
        return bool(self.description) and not self.is_failing

    @property
    def is_failing(self) -> bool:
        return bool(self.breaker.fault) and not self._only_slow

    def fail(self, cause: str) -> None:
        self._only_slow = False
        self.breaker.trip(cause)

    @property
    def stores(self) -> bool:
        return self.settings.store_mode == "auto"

    async def wake(self, delay: float = 0) -> None:
        """Has changes exchanged with it. The queue keeps one such job, however many ask."""
        if self.settings.enabled:
            await self._runtime.jobs.add(self.job, None, key="", delay=delay)

    async def started(self, seconds: float) -> None:
        """Its first connection may take a minute, so only the first callers wait for it."""
        if not self.starting.done() and not self._waited_for_start:
            try:
                await asyncio.wait([self.starting], timeout=seconds)
            finally:
                self._waited_for_start = True

    async def search(self, search: Search, seconds: float, patience: float) -> list[Found] | None:
        """None if it cannot answer now."""
        if self.limit:
            # Not even the words of a prompt in another project are sent.
            asked = search.projects or ()
            within = tuple(one for one in asked if is_within(self.limit, one))
            if not within or set(asked) - {*within, GLOBAL}:
                return []
            search = replace(search, projects=within)
        began = time.monotonic()
        await self.started(patience)
        patience -= time.monotonic() - began
        if self.breaker.fault or not self.description or patience <= 0:
            return None
        try:
            return await self.breaker.call(partial(self.backend.search, search), seconds, patience)
        except UnavailableError:
            self._failed_search = search if self.breaker.fault else None
            return None

    async def close(self) -> None:
        self.breaker.retire()
        if self.watching:
            self.watching.cancel()
        await asyncio.wait([self.starting])
        if "backend" in vars(self):
            with suppress(Exception):  # a boundary: it may be a third party's
                await asyncio.wait_for(self.backend.close(), self.settings.timeout)

    async def _probe(self) -> None:
        """One that answers keeps its session, since a program is slow to start again."""
        if (seconds := await self._timed_search()) is None:
            self._only_slow, self._failed_search = False, None
            return await self._connect()
        self._only_slow = seconds > self.settings.recall_seconds and self._is_on_prompts
        if self._only_slow:
            await self.wake()
            raise UnreachableError(f"it takes {seconds:.1f} s, which is over its recall_seconds")
        self._failed_search = None

    @property
    def _is_on_prompts(self) -> bool:
        return self.settings.recall_k > 0 and self.kind.searched

    async def _timed_search(self) -> float | None:
        began, search = time.monotonic(), self._failed_search or _TRIAL
        with suppress(Exception):  # connecting again will tell what is wrong
            if self.description:
                await asyncio.wait_for(self.backend.search(search), self.settings.timeout / 2)
                return time.monotonic() - began
        return None

    async def _connect(self) -> None:
        self.description = ""
        if self._earlier:
            await asyncio.wait([self._earlier])
        backend = await asyncio.to_thread(lambda: self.backend)
        self.description = await verified(backend, self.settings)


class Links:
    def __init__(self, runtime: Runtime) -> None:
        self.by_name: dict[str, Link] = {}
        self.paused = 0
        self._runtime = runtime

    async def apply_config(self, exchange: Callable[[Link], Awaitable[None]]) -> None:
        """Waits for no back end: one that is down at login delays only itself."""
        for name in KINDS:
            settings, link = settings_of(self._runtime, name), self.by_name.get(name)
            if link and link.settings == settings:
                continue
            closing = await self._detach(name)
            if settings.enabled:
                link = self.by_name[name] = Link(self._runtime, name, settings, closing)
                self._runtime.jobs.serve(link.job, lambda _, link=link: exchange(link))  # type: ignore[misc]
            else:
                await self._runtime.jobs.cancel(f"share.{name}", "")
                for key in (
                    f"provider.{name}",
                    f"provider.{name}.writes",
                    f"provider.{name}.files",
                ):
                    self._runtime.problems.clear(key)

    async def wake_all(self) -> None:
        for link in list(self.by_name.values()):
            if link.stores and link.is_up and not link.kind.by_session:
                await link.wake()

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Nothing is sent meanwhile."""
        self.paused += 1
        try:
            yield
        finally:
            self.paused -= 1
            self._runtime.spawn(self.wake_all())

    async def close(self) -> None:
        closing = [await self._detach(name) for name in list(self.by_name)]
        await asyncio.gather(*filter(None, closing))

    async def _detach(self, name: str) -> asyncio.Task[None] | None:
        if link := self.by_name.pop(name, None):
            await self._runtime.jobs.retire(link.job)
            return self._runtime.spawn(link.close())
        return None
