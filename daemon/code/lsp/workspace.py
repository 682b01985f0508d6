"""One project's server for one language, kept in step with the files on disk."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from claude_hooks.daemon.code.diagnostics import Diagnostic, line_of, source_text
from claude_hooks.daemon.code.index.config import CodeGraphConfig
from claude_hooks.daemon.code.index.stamps import stamp_of
from claude_hooks.daemon.code.lsp import LspConfig
from claude_hooks.daemon.code.lsp.project import ServerSettings, Settings, suffix_of
from claude_hooks.daemon.core.processes.supervisor import Supervised
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.git import GitError, files_in
from claude_hooks.daemon.workspace.project_folders import file_name
from claude_hooks.providers.errors import ProviderError, RefusedError, UnreachableError
from claude_hooks.providers.lsp import rust_analyzer
from claude_hooks.providers.lsp.framing import Json
from claude_hooks.providers.lsp.server import CHANGED, CREATED, DELETED, LanguageServer

_SEVERITIES = {1: "error", 2: "warning"}
_SETTINGS_FILES = ("toml", "json", "mod", "work", "cfg")
_NEIGHBOURS = 8
_LOAD_SECONDS = 600


class LspWorkspace:
    def __init__(
        self, runtime: Runtime, root: str, server: ServerSettings, settings: Settings
    ) -> None:
        self.root, self.server, self.settings = root, server, settings
        self.name = Path(server.command[0]).stem.removesuffix("-langserver")
        self.env: Mapping[str, str] = {}  # of the session that used it last
        self.may_lag = False  # files may have changed other than by an edit
        self.is_closed = False
        self.edits_waiting = 0
        self.supervised = Supervised(runtime, self.name, self._start)
        self.problem = f"lsp.{self.name}.{file_name(root)}"
        self._runtime = runtime
        self._folder = Path(root, server.root_dir).resolve()
        self._turn = asyncio.Lock()
        self._shown: dict[Path, str] = {}  # the stamps of files that the server has as on disk
        self._diagnosed: dict[Path, list[Diagnostic]] = {}  # the last few files, oldest first
        self._tree: dict[str, str] = {}

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[LanguageServer]:
        """The server, to oneself. Raises ProviderError, and reports it as a problem too."""
        config = self._runtime.config[LspConfig]
        self.supervised.set_idle_seconds(config.idle_seconds)
        try:
            async with self._turn, self.supervised.lease() as server:
                try:
                    async with asyncio.timeout(config.stall_seconds):
                        await self._catch_up(server)
                    await self._until_loaded(server)
                    async with asyncio.timeout(config.stall_seconds):
                        yield server
                except TimeoutError:
                    await self.supervised.stop()
                    raise UnreachableError(
                        f"it was silent for {config.stall_seconds:g} s"
                    ) from None
        except ProviderError as error:
            is_down = isinstance(error, UnreachableError) or not self.supervised.running
            if is_down and not self.is_closed:
                self._report(f"gives no diagnostics in {self.root}: {error}")
            raise type(error)(f"{self.name} failed: {error}") from None

    async def diagnose(
        self, server: LanguageServer, path: Path, text: str | None = None, *, is_recent: bool = True
    ) -> list[Diagnostic]:
        """Of the file as on disk, or of an earlier `text` of it."""
        stamp = stamp_of(str(path)) if text is None else ""
        if (text := source_text(path) if text is None else text) is None:
            return []
        if path not in server.documents and str(path) not in self._tree:
            self._tree[str(path)] = stamp
            server.note_changes({path: CREATED})
        self._shown[path] = ""
        results = await server.diagnose(path, text)
        self._shown[path] = stamp
        if is_recent:
            others = [one for one in self._diagnosed.items() if one[0] != path]
            self._diagnosed = dict(others[-_NEIGHBOURS:])
        self._diagnosed[path] = self._converted(path, text, results)
        if server.fault:
            self._report(f"may miss errors in {self.root}: {server.fault}")
        else:
            self._runtime.problems.clear(self.problem)
        return self._diagnosed[path]

    def show(self, server: LanguageServer, path: Path) -> str | None:
        stamp, text = stamp_of(str(path)), source_text(path)
        if text is not None:
            server.show(path, text)
            self._shown[path] = stamp
        return text

    def current(self, path: Path) -> list[Diagnostic] | None:
        """None unless the server has spoken of the file as it is on disk."""
        server = self.supervised.running
        document = server and server.documents.get(path)
        if self.edits_waiting or not server or not document:
            return None
        if self._shown.get(path) != stamp_of(str(path)):
            return None
        results = server.results(document)
        return None if results is None else self._converted(path, document.text, results)

    def has_to_load(self) -> bool:
        """Whether a turn would first wait, perhaps for minutes."""
        server = self.supervised.running
        return server.is_loading if server else rust_analyzer.is_run_by(self.server.command)

    def takes(self, path: Path) -> bool:
        return self.server.takes(self.root, path)

    def last(self, path: Path) -> list[Diagnostic] | None:
        """What the server last said of it, however old."""
        return self._diagnosed.get(path)

    def neighbours(self, path: Path) -> list[Path]:
        """The files that were read or edited last, which an edit to this one may break."""
        return [one for one in self._diagnosed if one != path]

    def _report(self, fault: str) -> None:
        fix = f"see that `{' '.join(self.server.command)}` works there"
        self._runtime.problems.report(self.problem, f"{self.name} {fault}", fix, incident=True)

    async def _until_loaded(self, server: LanguageServer) -> None:
        try:
            async with asyncio.timeout(_LOAD_SECONDS):
                await server.until_loaded()
        except TimeoutError:
            await self.supervised.stop()
            raise UnreachableError(f"it did not load the project in {_LOAD_SECONDS} s") from None

    async def _start(self) -> LanguageServer:
        if self.is_closed:  # for work that was waiting its turn
            raise RefusedError(f"{self.name} has been stopped")
        self._shown, self._tree, self.may_lag = {}, await self._stamps(), False
        options, most = self.server.initialization_options, self.settings.memory.max_files_per_lsp
        if rust_analyzer.is_run_by(self.server.command):
            options = rust_analyzer.with_defaults(options, self._folder, self._tree)
        return await LanguageServer.start(
            self.server.command, self.env, self._folder, options, most
        )

    async def _catch_up(self, server: LanguageServer) -> None:
        if not self.may_lag:
            return
        self.may_lag = False
        before, self._tree = self._tree, await self._stamps()
        changes = {
            Path(path): DELETED
            if not self._tree.get(path)
            else CHANGED
            if path in before
            else CREATED
            for path in before.keys() | self._tree.keys()
            if before.get(path) != (stamp := self._tree.get(path, ""))
            and self._shown.get(Path(path)) != stamp  # else it has had the edit
        }
        if changes:
            server.note_changes(changes)
        for path in list(server.documents):
            if self._shown.get(path) != stamp_of(str(path)):
                self._diagnosed.pop(path, None)
                if self.show(server, path) is None:
                    server.close(path)

    async def _stamps(self) -> dict[str, str]:
        names: list[str] = []
        with suppress(GitError):  # edits still reach the server
            excluded = self._runtime.config[CodeGraphConfig].exclude
            names = await files_in(self._runtime, Path(self.root), self.env, excluded)
        wanted = {*self.server.extensions, *_SETTINGS_FILES}
        paths = (
            os.path.join(self.root, *one.split("/")) for one in names if suffix_of(one) in wanted
        )
        return await asyncio.to_thread(lambda: {path: stamp_of(path) for path in paths})

    def _converted(self, path: Path, text: str, results: list[Json]) -> list[Diagnostic]:
        lines, found = text.split("\n") if results else [], []
        for one in results:
            with suppress(LookupError, TypeError):
                start, severity = one["range"]["start"], _SEVERITIES[one.get("severity") or 1]
                place = str(path), start["line"] + 1, start["character"] + 1
                said = str(one["message"]), self.name, str(one.get("code") or "")
                found.append(Diagnostic(*place, severity, *said, line_of(lines, place[1])))
        return found
