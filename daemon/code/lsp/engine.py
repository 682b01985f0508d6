"""Every project's servers and compile checks."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.code.index import graphs, ranking
from claude_hooks.daemon.code.index.config import CodeGraphConfig
from claude_hooks.daemon.code.index.stamps import checkout_stamp
from claude_hooks.daemon.code.lsp import project
from claude_hooks.daemon.code.lsp.compile_check import CompileCheck
from claude_hooks.daemon.code.lsp.project import ServerSettings, Settings, suffix_of
from claude_hooks.daemon.code.lsp.workspace import LspWorkspace
from claude_hooks.daemon.core.debounce import Debouncer
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.project_folders import file_name
from claude_hooks.daemon.workspace.trust import is_trusted
from claude_hooks.providers.errors import ProviderError

_CATCH_UP_SECONDS = 0.2
_LEAST_SHARE = 0.1  # of the source files, for a language whose server starts with a session


class UntrustedError(UserError):
    pass


class Site:
    """A trusted project, as long as its settings stay the same."""

    def __init__(self, runtime: Runtime, root: str, settings: Settings) -> None:
        self.root, self.settings, self.head = root, settings, checkout_stamp(root)
        self.env: Mapping[str, str] = {}
        self.workspaces: dict[tuple[str, ...], LspWorkspace] = {}
        self.editors: dict[Path, tuple[str, float]] = {}  # each file's last session, and when
        self.last_editor = ""
        self.background = Debouncer(runtime)
        self._runtime = runtime
        wanted = settings.compile_aware
        self.checks = {
            key: CompileCheck(runtime, root, command)
            for key, command in wanted.commands.items()
            if wanted.enabled
        }

    def workspace_for(self, path: Path) -> LspWorkspace | None:
        suffix = suffix_of(path.name)
        known = (one for one in self.workspaces.values() if one.takes(path))
        named = next((one for one in self.settings.servers if one.takes(self.root, path)), None)
        found = None if named else next(known, None)
        if not found and (server := named or usual_server(self.root, suffix, self.env)):
            key = server.root_dir, *server.command, *server.extensions
            found = self.workspaces.get(key) or LspWorkspace(
                self._runtime, self.root, server, self.settings
            )
            self.workspaces[key] = found
        if found:
            found.env = self.env
        return found

    def compile_soon(self, key: str) -> None:
        wanted, check = self.settings.compile_aware, self.checks[key]
        work = partial(check.run, self.env, wanted.timeout_seconds)
        self.background.ask(check, wanted.debounce_seconds, work)

    def catch_up_soon(self) -> None:
        """After anything that may have changed files."""
        for workspace in self.workspaces.values():
            workspace.may_lag = True
            if workspace.supervised.running:
                self.background.ask(workspace, _CATCH_UP_SECONDS, partial(_catch_up, workspace))

    async def warm_up(self) -> None:
        """Starts the servers of the main languages, and opens the files that most others use."""
        for key, check in self.checks.items():
            if check.last is None:
                self.compile_soon(key)
        runtime, preload = self._runtime, self.settings.preload
        with suppress(UserError, ProviderError):  # each has been reported as a problem
            paths, hottest = await graphs.sources(runtime, self.root, self.env), []
            if preload.use_code_graph and runtime.config[CodeGraphConfig].enabled and paths:
                most = min(preload.max_files, self.settings.memory.max_files_per_lsp)
                hottest = await graphs.query_graph(
                    runtime, self.root, paths, ranking.hottest_files, most
                )
            by_suffix: dict[str, list[str]] = {}
            for path in paths:
                by_suffix.setdefault(suffix_of(path), []).append(path)
            for alike in by_suffix.values():
                is_main = len(alike) >= _LEAST_SHARE * len(paths)
                workspace = is_main and self.workspace_for(Path(self.root, alike[0]))
                if workspace and not workspace.supervised.is_live:
                    await self._preload(workspace, [Path(self.root, one) for one in hottest])

    async def close(self) -> None:
        self.background.cancel_all()
        for workspace in self.workspaces.values():
            workspace.is_closed = True
            await workspace.supervised.stop()

    async def _preload(self, workspace: LspWorkspace, hottest: list[Path]) -> None:
        own = [path for path in hottest if workspace.takes(path)]
        async with workspace.turn() as server:
            for path in own[:1]:  # which has it load what the project imports
                await workspace.diagnose(server, path)
        for path in own[1:]:
            await self._runtime.jobs.give_way()
            async with workspace.turn() as server:
                if path not in server.documents:
                    workspace.show(server, path)


class LspEngine:
    def __init__(self, runtime: Runtime) -> None:
        self.sites: dict[str, Site] = {}
        self._runtime = runtime

    async def site(self, root: str, env: Mapping[str, str]) -> Site:
        """Raises UserError. Settings that have become unreadable leave the last good in force."""
        site, key = self.sites.get(root), f"lsp.settings.{file_name(root)}"
        if site is None and not await is_trusted(self._runtime, root):
            raise UntrustedError(
                f"language servers and compile checks can run a project's code, so none starts in"
                f" {root} until you run `claude-hooks trust` there"
            )
        site = self.sites.get(root)
        try:
            settings = project.settings_of(root, env)
            self._runtime.problems.clear(key)
        except UserError as error:
            self._runtime.problems.report(key, str(error), "correct it", incident=True)
            if site is None:
                raise
            settings = site.settings
        if site is None or (site.settings is not settings and site.settings != settings):
            if site:
                self._runtime.spawn(site.close())
            site = self.sites[root] = Site(self._runtime, root, settings)
        site.env = {**env, "PATH": project.search_path(root, env)}
        return site

    async def close(self, root: str | None = None) -> None:
        for one in [one for one in self.sites if root in (None, one)]:
            if site := self.sites.pop(one, None):
                await site.close()


def usual_server(root: str, suffix: str, env: Mapping[str, str]) -> ServerSettings | None:
    for server in project.usual_servers():
        if suffix in server.extensions and (
            program := shutil.which(server.command[0], path=project.search_path(root, env))
        ):
            return msgspec.structs.replace(server, command=[program, *server.command[1:]])
    return None


async def _catch_up(workspace: LspWorkspace) -> None:
    if workspace.may_lag and workspace.supervised.running:
        with suppress(ProviderError):
            async with workspace.turn():
                pass
