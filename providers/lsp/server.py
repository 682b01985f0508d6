"""One language server: its open documents, and the diagnostics of each one's present version."""

import asyncio
import os
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from claude_hooks.providers.child import Child
from claude_hooks.providers.errors import ProviderError, UnreachableError
from claude_hooks.providers.lsp import rust_analyzer, tsserver
from claude_hooks.providers.lsp.connection import LspConnection
from claude_hooks.providers.lsp.framing import Json

CREATED, CHANGED, DELETED = 1, 2, 3

_START_SECONDS = 60
_SILENCE_SECONDS = 3  # some servers say nothing of a file that was clean and still is
_PULL = "textDocument/diagnostic"
_LANGUAGES = {
    **{"py": "python", "pyi": "python", "rs": "rust", "rb": "ruby", "cs": "csharp", "h": "c"},
    **dict.fromkeys(("js", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    **dict.fromkeys(("cc", "cxx", "hpp"), "cpp"),
    **{"tsx": "typescriptreact", "jsx": "javascriptreact", "sh": "shellscript", "kt": "kotlin"},
}
_CAPABILITIES = {
    "textDocument": {
        "synchronization": {"didSave": True},
        "publishDiagnostics": {"versionSupport": True, "tagSupport": {"valueSet": [1, 2]}},
        "diagnostic": {"dynamicRegistration": True},
        "hover": {"contentFormat": ["plaintext", "markdown"]},
        "definition": {},
        "references": {},
    },
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True},
    },
    "experimental": {"serverStatusNotification": True},
}


class Document(Struct):
    uri: str
    text: str
    version: int = 1
    pushed: list[Json] | None = None
    pulled: list[Json] | None = None
    is_outdated: bool = False  # another file has changed since it was diagnosed
    was_clean: bool = False


class LanguageServer:
    def __init__(self, child: Child, root: Path, settings: Json, most_open: int) -> None:
        self.child, self.connection = child, LspConnection(child, self._hear)
        self.documents: OrderedDict[Path, Document] = OrderedDict()  # the last used comes last
        self._folder = {"uri": root.as_uri(), "name": root.name}
        self._settings, self._most_open = settings, most_open
        self._pulls = self._hears_of_saves = self._is_tsserver = False
        self._status: Json = {}  # rust-analyzer's
        self._news: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @classmethod
    async def start(
        cls,
        command: Sequence[str],
        env: Mapping[str, str],
        root: Path,
        options: Json,
        most_open: int,
    ) -> "LanguageServer":
        """`options` go to `initialize`; those under "settings" answer its questions."""
        child = await Child.start(command, env, root, talks=True)
        server = cls(child, root, options.get("settings", {}), most_open)
        try:
            async with asyncio.timeout(_START_SECONDS):
                await server._initialise(options)
        except (ProviderError, TimeoutError, asyncio.CancelledError) as error:
            await server.stop()
            if isinstance(error, TimeoutError):
                raise UnreachableError(f"it did not start in {_START_SECONDS} s") from None
            raise
        return server

    async def stop(self) -> None:
        await self.connection.close()

    async def until_loaded(self) -> None:
        """While rust-analyzer loads a project, it answers that nothing is wrong."""
        while self.is_loading:
            await self.connection.unless_ended(self._news, None)

    @property
    def is_loading(self) -> bool:
        return self._status.get("quiescent") is False

    @property
    def fault(self) -> str:
        """Why finding nothing may not mean that nothing is wrong."""
        return rust_analyzer.fault_in(self._status)

    def show(self, path: Path, text: str) -> Document:
        """Makes `text` the server's view of the file."""
        if (document := self.documents.get(path)) is None:
            document = self.documents[path] = Document(path.as_uri(), text)
            suffix = path.suffix[1:].lower()
            opened = {"languageId": _LANGUAGES.get(suffix, suffix), "version": 1, "text": text}
            self._tell("didOpen", {"textDocument": {"uri": document.uri} | opened})
            while len(self.documents) > self._most_open:
                self.close(next(iter(self.documents)))
        elif document.text != text:
            self.outdate_all()
            self._send_version(document, text)
            if self._hears_of_saves:
                self._tell("didSave", {"textDocument": {"uri": document.uri}})
        self.documents.move_to_end(path)
        return document

    def close(self, path: Path) -> None:
        self._tell("didClose", {"textDocument": {"uri": self.documents.pop(path).uri}})

    def outdate_all(self) -> None:
        for document in self.documents.values():
            document.is_outdated = True

    def note_changes(self, changes: Mapping[Path, int]) -> None:
        """Of files on disk, which a server does not watch for itself."""
        events = [{"uri": path.as_uri(), "type": kind} for path, kind in changes.items()]
        self.connection.notify("workspace/didChangeWatchedFiles", {"changes": events})
        self.outdate_all()

    def results(self, document: Document) -> list[Json] | None:
        """None until the server has spoken of this version."""
        if document.is_outdated or (document.pulled if self._pulls else document.pushed) is None:
            return None
        pulled = document.pulled or []
        return pulled + [one for one in document.pushed or () if one not in pulled]

    async def diagnose(self, path: Path, text: str) -> list[Json]:
        """One at a time: a server that names no versions can then only mean the present one."""
        document = self.show(path, text)
        if document.is_outdated and not self._pulls:
            self._send_version(document, text)  # the one way to have it speak again
        elif document.is_outdated:
            document.pulled, document.is_outdated = None, False
        while (results := self.results(document)) is None:
            if self._pulls:
                document.pulled = await self._pull(document)
                continue
            news = self._news
            await self.connection.unless_ended(
                news, _SILENCE_SECONDS if document.was_clean else None
            )
            if not news.done():
                document.pushed = []
        return results

    async def _pull(self, document: Document) -> list[Json]:
        if self._is_tsserver:
            return await tsserver.diagnostics(self.connection, document.uri)
        report = await self.connection.request(_PULL, {"textDocument": {"uri": document.uri}})
        return _diagnostics(isinstance(report, dict) and report.get("items"))

    async def _initialise(self, options: Json) -> None:
        hello = {
            "processId": None,  # the tether ends it, and our pid may mean nothing in a container
            "rootUri": self._folder["uri"],
            "workspaceFolders": [self._folder],
            "capabilities": _CAPABILITIES,
            "initializationOptions": options,
        }
        answer = await self.connection.request("initialize", hello)
        offered = (isinstance(answer, dict) and answer.get("capabilities")) or {}
        self._is_tsserver = tsserver.COMMAND in str(offered.get("executeCommandProvider"))
        self._pulls |= self._is_tsserver or bool(offered.get("diagnosticProvider"))
        syncing = offered.get("textDocumentSync")
        self._hears_of_saves = isinstance(syncing, dict) and syncing.get("save", False) is not False
        if isinstance(answer, dict) and rust_analyzer.NAME in str(answer.get("serverInfo")):
            self._status = {"quiescent": False}
        self.connection.notify("initialized", {})
        self.connection.notify("workspace/didChangeConfiguration", {"settings": self._settings})

    def _send_version(self, document: Document, text: str) -> None:
        document.text, document.version = text, document.version + 1
        document.was_clean = document.pushed == []
        document.pushed, document.pulled, document.is_outdated = None, None, False
        versioned = {"uri": document.uri, "version": document.version}
        self._tell("didChange", {"textDocument": versioned, "contentChanges": [{"text": text}]})

    def _tell(self, event: str, parameters: Json) -> None:
        self.connection.notify(f"textDocument/{event}", parameters)

    def _hear(self, method: str, parameters: Any) -> Any:
        if method == "workspace/configuration":
            return [self._setting(item.get("section") or "") for item in parameters["items"]]
        if method == "workspace/workspaceFolders":
            return [self._folder]
        if method == "client/registerCapability":
            self._pulls |= any(one["method"] == _PULL for one in parameters["registrations"])
        elif method == "experimental/serverStatus":
            self._status = dict(parameters)
        elif method == "textDocument/publishDiagnostics" and not self._is_tsserver:
            document = self.documents.get(path_of(parameters["uri"]))
            if not document or parameters.get("version") not in (None, document.version):
                return None
            document.pushed = _diagnostics(parameters["diagnostics"])
        else:
            return None
        self._news.set_result(None)
        self._news = asyncio.get_running_loop().create_future()
        return None

    def _setting(self, section: str) -> Any:
        value: Any = self._settings
        for name in filter(None, section.split(".")):
            value = value.get(name) if isinstance(value, dict) else None
        return value


def path_of(uri: str) -> Path:
    from urllib.request import url2pathname  # slow to import

    path = urlsplit(uri).path
    return Path(url2pathname(path.replace("%3A", ":") if os.name == "nt" else path))


def _diagnostics(items: object) -> list[Json]:
    found = items if isinstance(items, list) else ()
    return [one for one in found if isinstance(one, dict) and isinstance(one.get("range"), dict)]
