"""The set of features: which are on, their commands, and their starting and stopping."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Self

import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.config import CORE_TABLES, FeatureTable, Logging, Schema
from claude_hooks.daemon.core.feature import Feature, Hook, Job, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.log import LogFile, log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.providers.database import NewerDatabaseError


def schema_of(features: Sequence[Feature]) -> Schema:
    schema = dict(CORE_TABLES)
    for feature in features:
        if feature.config:
            schema[feature.name] = feature.config
        schema |= feature.other_tables
    return schema


def offline_host(
    state: State, features: Sequence[Feature], assumed_groups: Collection[str] = ()
) -> Host:
    """For commands that need no daemon. `assumed_groups` count as on, for planning an install."""
    host = Host(state, schema_of(features))
    host.provide(FeatureSet, FeatureSet(host, features, assumed_groups))
    return host


class FeatureSet:
    """What can be known of the features without starting them."""

    def __init__(
        self, host: Host, declared: Sequence[Feature], assumed_groups: Collection[str] = ()
    ) -> None:
        self.declared = declared  # on or off, in registry order
        self._host, self._assumed_groups = host, assumed_groups

    @classmethod
    def of(cls, host: Host) -> Self:
        return host.provided(cls)

    def is_enabled(self, feature: Feature) -> bool:
        if feature.group in self._assumed_groups:
            return True
        return feature.config is None or self._host.config[feature.config].enabled

    def active(self) -> list[tuple[Feature, Parts]]:
        """The features at work, in registry order."""
        return [(one, self._parts_of(one)) for one in self.declared if self._is_active(one)]

    def is_running(self, table: type[FeatureTable]) -> bool:
        """Whether the feature with that table of the config is at work."""
        return any(one.config is table and self._is_active(one) for one in self.declared)

    def find_command(self, name: str) -> tuple[Feature, Command]:
        for feature, command in self._candidates(name):
            if command.name == name:
                return feature, command
        raise UserError(f"there is no command `{name}`; is it on in `claude-hooks features`?")

    def find_tool(self, name: str) -> tuple[Feature, Command]:
        for feature, command in self._candidates(name):
            if command.tool and command.tool.name == name:
                return feature, command
        raise UserError(f"there is no tool {name}")

    def adapted(self, name: str) -> Iterator[tuple[Feature, Command]]:
        """The commands of the adapter, if any, that has names which begin as this one does."""
        for feature in filter(self._is_active, self.declared):
            if feature.adapter and name.startswith(feature.adapter.prefixes):
                for command in feature.adapter.load():
                    yield feature, command

    async def run(self, name: str, caller: Caller, /, **arguments: Any) -> Report:
        """Runs one command as part of another."""
        _, command = self.find_command(name)
        return await command.function(self._host, caller, **command.bind(arguments))

    def _candidates(self, name: str) -> Iterator[tuple[Feature, Command]]:
        """Loads no more than it must: most offline commands belong to the last feature."""
        yield from self.adapted(name)
        for feature in filter(self._is_active, reversed(self.declared)):
            for command in self._parts_of(feature).commands:
                yield feature, command

    def _is_active(self, feature: Feature) -> bool:
        return self.is_enabled(feature)

    def _parts_of(self, feature: Feature) -> Parts:
        return feature.load()


class RunningFeatures(FeatureSet):
    """The daemon's features, of which only those that have started are at work."""

    def __init__(self, state: State, declared: Sequence[Feature], log_file: LogFile) -> None:
        self.runtime = Runtime(state, schema_of(declared))
        super().__init__(self.runtime, declared)
        self.runtime.provide(FeatureSet, self)
        self.runtime.provide(RunningFeatures, self)
        self.runtime.listeners = {feature.name: () for feature in declared}
        self.failed: set[str] = set()  # features that are on but could not start
        self._log_file = log_file
        self._started: dict[str, Parts] = {}
        self._hooks: dict[type, list[tuple[Feature, Hook]]] = {}  # of those, by event
        self._reconfiguring = asyncio.Lock()

    def hooks_for(self, event: type) -> list[tuple[Feature, Hook]]:
        if event not in self._hooks:
            every = ((feature, hook) for feature, parts in self.active() for hook in parts.hooks)
            self._hooks[event] = [pair for pair in every if pair[1].event is event]
        return self._hooks[event]

    def spool_must_wait(self) -> bool:
        return any(one.holds_spool and one.name in self.failed for one in self.declared)

    async def start(self) -> None:
        self._log_file.configure(self.runtime.config[Logging])
        await self.runtime.open(self.apply_config)

    async def close(self) -> None:
        for name in list(self._started):
            await self._stop_feature(name)
        await self.runtime.close()

    async def refresh(self) -> None:
        """Applies any change to the config. Called before each request, so nothing polls."""
        if self.runtime.config_file.refresh():
            await asyncio.shield(self.runtime.spawn(self.apply_config()))
        elif self._reconfiguring.locked():
            async with self._reconfiguring:
                pass

    async def apply_config(self) -> None:
        async with self._reconfiguring:
            if self.runtime.config_file.error:
                fix = "correct it; until then the last good settings stay in force"
                self.runtime.problems.report("config", self.runtime.config_file.error, fix)
            else:
                self.runtime.problems.clear("config")
                self.runtime.config_file.keep_as_last_good()
            self._log_file.configure(self.runtime.config[Logging])
            # In rounds, since a start may need another feature's tables, and a job its listeners.
            loaded = []
            for feature in self.declared:
                async with self._reporting_faults(feature):
                    if self.is_enabled(feature):
                        loaded.append((feature, await self._load(feature)))
                    else:
                        await self._turn_off(feature.name)
                        if feature.when_off:
                            feature.when_off(self.runtime)
            for feature, parts in loaded:
                async with self._reporting_faults(feature):
                    await self._start_feature(feature.name, parts)
            for job in (job for parts in self._started.values() for job in parts.jobs):
                if not self.runtime.jobs.serves(job.kind):
                    self.runtime.jobs.serve(job.kind, partial(self._run_job, job))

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
            self.runtime.problems.report(
                f"feature.{feature.name}",
                f"The {feature.name} feature could not start: {error}",
                "mend the cause, then run `claude-hooks-daemon-ctl restart`",
            )

    async def _load(self, feature: Feature) -> Parts:
        parts = self._started.get(feature.name) or await asyncio.to_thread(feature.load)
        await self.runtime.database.migrate(feature.name, parts.migrations)
        return parts

    async def _start_feature(self, name: str, parts: Parts) -> None:
        if parts.start:
            await parts.start(self.runtime)
        self._started[name], self._hooks = parts, {}
        self.runtime.listeners[name] = [(one.signal, one.hear) for one in parts.listeners]
        self._clear_failure(name)

    async def _turn_off(self, name: str) -> None:
        await self._stop_feature(name)
        for problem in self.runtime.problems.all():
            if problem.key.partition(".")[0] == name:
                self.runtime.problems.clear(problem.key)
        self._clear_failure(name)

    def _clear_failure(self, name: str) -> None:
        self.failed.discard(name)
        self.runtime.problems.clear(f"feature.{name}")

    async def _stop_feature(self, name: str) -> None:
        parts, self._hooks = self._started.pop(name, Parts()), {}
        self.runtime.listeners[name] = ()
        for job in parts.jobs:
            await self.runtime.jobs.retire(job.kind)
        if parts.stop:
            await parts.stop(self.runtime)

    async def _run_job(self, job: Job, payload: bytes) -> None:
        await job.run(self.runtime, msgspec.json.decode(payload, type=job.payload))

    def _is_active(self, feature: Feature) -> bool:
        return feature.name in self._started

    def _parts_of(self, feature: Feature) -> Parts:
        return self._started[feature.name]
