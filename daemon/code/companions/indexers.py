"""Running the companions' indexers, one at a time, and axon's host."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from claude_hooks.daemon.code.companions import CompanionsConfig
from claude_hooks.daemon.code.companions.known import Companion, modified, set_up_in
from claude_hooks.daemon.code.index.config import CodeGraphConfig
from claude_hooks.daemon.code.index.languages import is_source
from claude_hooks.daemon.core.debounce import Debouncer
from claude_hooks.daemon.core.processes.supervisor import Supervised
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.git import GitError, files_in
from claude_hooks.daemon.workspace.project_folders import file_name
from claude_hooks.daemon.workspace.trust import find_program, is_trusted
from claude_hooks.providers.child import Child, run_to_end
from claude_hooks.providers.errors import ProviderError, RefusedError

_HOST_PROBLEM = "companions.axon-host"
_HOST_SETTLE_SECONDS = 5


class _Host(Struct):
    child: Child

    async def stop(self) -> None:
        await self.child.stop()


class Indexers:
    def __init__(self, runtime: Runtime) -> None:
        self.edited: set[str] = set()  # projects, since their last turn ended
        self.runs = Debouncer(runtime)
        self.hosted = ""  # the project
        self.host: Supervised[_Host] | None = None
        self._runtime = runtime
        self._one_at_a_time = asyncio.Lock()
        self._tried: dict[tuple[str, str], float] = {}

    def reindex_soon(self, root: str, env: Mapping[str, str]) -> None:
        config = self._runtime.config[CompanionsConfig]
        if config.reindex:
            self.runs.ask(root, config.debounce_seconds, partial(self._reindex, root, env))

    def host_soon(self, root: str, env: Mapping[str, str]) -> None:
        if self._runtime.config[CompanionsConfig].axon_host:
            self.runs.ask("host", 0, partial(self._keep_host, root, env))

    def may_run(self, companion: Companion) -> bool:
        config = self._runtime.config[CompanionsConfig]
        return companion.name != "claudemem" or config.reindex_claudemem

    async def is_stale(self, companion: Companion, root: str, env: Mapping[str, str]) -> bool:
        """Whether a source file is newer than the index."""
        excluded = self._runtime.config[CodeGraphConfig].exclude
        paths = filter(is_source, await files_in(self._runtime, Path(root), env, excluded))
        since = max(companion.indexed(root), self._tried.get((root, companion.name), 0))
        return await asyncio.to_thread(any, (modified(f"{root}/{one}") > since for one in paths))

    async def stop_host(self) -> None:
        host, self.host, self.hosted = self.host, None, ""
        if host:
            await host.stop()

    async def _reindex(self, root: str, env: Mapping[str, str]) -> None:
        was_edited = root in self.edited
        self.edited.discard(root)
        for companion in set_up_in(root):
            if companion.name == "axon" and self.hosted == root and self.host and self.host.running:
                continue  # the host watches the files itself, and holds the index's lock
            if not self.may_run(companion):
                continue
            async with self._one_at_a_time:
                with suppress(GitError):  # the code graph reports it
                    program = await self._program(companion.name, root, env)
                    if program and (was_edited or await self.is_stale(companion, root, env)):
                        await self._run(companion, program, root, env)

    async def _run(
        self, companion: Companion, program: str, root: str, env: Mapping[str, str]
    ) -> None:
        config, began = self._runtime.config[CompanionsConfig], time.time()
        arguments = config.args.get(companion.name, companion.arguments)
        key = f"companions.{companion.name}.{file_name(root)}"
        try:
            command = [program, *arguments]
            status, said = await run_to_end(command, config.timeout_seconds, env, Path(root))
            if status:
                raise RefusedError(
                    said.strip().rpartition("\n")[2][:200] or f"exit status {status}"
                )
        except ProviderError as error:
            message = f"{companion.name} could not index {root}: {error}"
            fix = f"run `{companion.name} {' '.join(arguments)}` there"
            self._runtime.problems.report(key, message, fix, incident=True)
        else:
            self._tried[root, companion.name] = began
            self._runtime.problems.clear(key)

    async def _keep_host(self, root: str, env: Mapping[str, str]) -> None:
        if not (program := await self._program("axon", root, env)):
            return
        port = str(self._runtime.config[CompanionsConfig].axon_port)

        async def start() -> _Host:
            command = [program, "host", "--no-open", "--bind", "127.0.0.1", "--port", port]
            return _Host(await Child.start(command, env, Path(root)))

        if self.hosted != root or self.host is None:
            await self.stop_host()
            self.host, self.hosted = Supervised(self._runtime, "axon's host", start), root
        try:
            async with self.host.lease() as host:
                if (await asyncio.wait([host.child.ended], timeout=_HOST_SETTLE_SECONDS))[0]:
                    raise RefusedError(f"it ended with {host.child.last_words}")
        except ProviderError as error:
            message, fix = f"axon's host is not running: {error}", f"run `axon host` in {root}"
            self._runtime.problems.report(_HOST_PROBLEM, message, fix, incident=True)
        else:
            self._runtime.problems.clear(_HOST_PROBLEM)

    async def _program(self, name: str, root: str, env: Mapping[str, str]) -> str | None:
        trusted = await is_trusted(self._runtime, root)
        return await find_program(self._runtime, name, env, root) if trusted else None
