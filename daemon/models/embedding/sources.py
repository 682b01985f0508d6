"""The places that vectors come from, as the config names them."""

import asyncio
import os
import re
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Protocol

import msgspec

from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.config import OllamaConfig, OpenAiConfig
from claude_hooks.daemon.models.embedding_config import EmbeddingConfig, Kind
from claude_hooks.daemon.models.engines import Engines
from claude_hooks.daemon.models.files import EMBEDDING, model_file
from claude_hooks.daemon.models.servers import Servers
from claude_hooks.providers.embedding import builtin, onnx, remote
from claude_hooks.providers.embedding.vector_cache import CachingEmbedder
from claude_hooks.providers.http import Http, is_loopback
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory.vectors import Matrix

_FAR_BATCH = 32
_SEARCHING = "Represent this sentence for searching relevant passages: "
_INSTRUCTED = (
    "Instruct: Given a developer's request, retrieve earlier notes that bear on it\nQuery:"
)
# What each family was trained with, before a query and before a document.
_PREFIXES = {
    r"qwen3.embed|e5.*instruct": (_INSTRUCTED, ""),
    r"(^|[^a-z0-9])e5[^a-z0-9]": ("query: ", "passage: "),
    r"nomic.embed": ("search_query: ", "search_document: "),
    r"embeddinggemma": ("task: search result | query: ", "title: none | text: "),
    r"arctic.embed.*2(\.0|:|$)": ("query: ", ""),
    r"mxbai.embed|arctic.embed|bge.(small|base|large)": (_SEARCHING, ""),
}


class Spec(msgspec.Struct, frozen=True):
    kind: Kind
    model: str  # a name, a file or a folder; empty for the built-in download
    url: str = ""

    @property
    def short_name(self) -> str:
        if self.kind in ("builtin", "llamafile"):
            return Path(self.model).name.removesuffix(".gguf") or builtin.NAME
        return self.model.removesuffix(":latest")

    def __str__(self) -> str:
        return f"{self.kind} ({self.short_name})"

    def usual_prefixes(self) -> tuple[str, str]:
        name = self.short_name.lower()
        return next((both for key, both in _PREFIXES.items() if re.search(key, name)), ("", ""))


DOWNLOADED = Spec("builtin", "")


def own_folder(host: Host) -> Path | None:
    chosen = host.config[EmbeddingConfig].model_folder
    return host.state.root / Path(chosen).expanduser() if chosen else None


def download_folder(host: Host) -> Path:
    return host.state.models / builtin.NAME


def spec_of(host: Host, kind: Kind) -> Spec:
    if kind == "builtin":
        return Spec(kind, str(own_folder(host) or ""))
    if kind == "llamafile":
        return Spec(kind, str(model_file(host, EMBEDDING).path))
    server = host.config[OllamaConfig] if kind == "ollama" else host.config[OpenAiConfig]
    return Spec(kind, server.embedding_model, server.embedding_url or server.url)


def prefixes_of(host: Host, spec: Spec) -> tuple[str, str]:
    config, usual = host.config[EmbeddingConfig], spec.usual_prefixes()
    return (
        usual[0] if config.query_prefix == "auto" else config.query_prefix,
        usual[1] if config.document_prefix == "auto" else config.document_prefix,
    )


def fix_for(spec: Spec) -> str:
    if spec.kind == "builtin":
        download = "run `claude-hooks model download`"
        return "correct embedding.model_folder" if spec.model else download
    if spec.kind == "llamafile":
        return "see `claude-hooks models start`"
    return f"start the server, or correct [{spec.kind}] in the config"


class VectorSource(Protocol):
    async def embed(self, texts: Sequence[str], max_tokens: int, *, urgent: bool) -> Matrix:
        """Unless it is `urgent`, it gives way to hooks."""


class Threads:
    """Queries and background work have one each."""

    def __init__(self, _: object) -> None:
        self.queries = ThreadPoolExecutor(1, "embed-query")
        self.background = ThreadPoolExecutor(1, "embed-background", _lower_priority)


class InProcess:
    def __init__(self, runtime: Runtime, embedder: CachingEmbedder) -> None:
        self.embedder = embedder
        self.threads = runtime.service(Threads)
        self._jobs = runtime.jobs

    async def embed(self, texts: Sequence[str], max_tokens: int, *, urgent: bool) -> Matrix:
        loop, vectors = asyncio.get_running_loop(), []
        thread = self.threads.queries if urgent else self.threads.background
        for text in texts:
            if (vector := self.embedder.known(text, max_tokens)) is None:
                if not urgent:
                    await self._jobs.give_way()
                vector = await loop.run_in_executor(thread, self.embedder.embed, text, max_tokens)
            vectors.append(vector)
        return np.array(vectors, np.float32).reshape(len(texts), self.embedder.dimensions)


class Builtin:
    """The one loaded copy of the built-in model."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._loading: asyncio.Future[CachingEmbedder] | None = None

    async def source(self) -> InProcess:
        """Raises ModelError, and tries anew at the next call."""
        if not self._loading or (self._loading.done() and self._loading.exception()):
            folder = download_folder(self._runtime)
            self._loading = asyncio.get_running_loop().run_in_executor(
                None, lambda: CachingEmbedder(builtin.load(folder))
            )
        # A caller that runs out of time must not cancel it for the others.
        return InProcess(self._runtime, await asyncio.shield(self._loading))


class Served:
    def __init__(self, runtime: Runtime, spec: Spec) -> None:
        self._runtime, self._spec = runtime, spec
        # On this machine a batch saves nothing, and a prompt would have to wait for all of it.
        self._batch = 1 if not spec.url or is_loopback(Http(spec.url).place) else _FAR_BATCH
        self._checked = False

    async def embed(self, texts: Sequence[str], max_tokens: int, *, urgent: bool) -> Matrix:
        parts, size = [], self._batch
        for start in range(0, len(texts), size):
            if not urgent:
                await self._runtime.jobs.give_way()
            try:
                async with asyncio.timeout(self._runtime.config[EmbeddingConfig].timeout):
                    parts.append(await self._embed(texts[start : start + size], max_tokens))
            except TimeoutError:
                self._batch = max(size // 4, 1)  # it may be merely slow
                raise
        return np.concatenate(parts)

    async def _embed(self, texts: Sequence[str], max_tokens: int) -> Matrix:
        spec, servers = self._spec, self._runtime.service(Servers)
        if spec.kind == "llamafile":
            async with self._runtime.service(Engines).client(EMBEDDING, Path(spec.model)) as client:
                call = partial(remote.call_openai, client, spec.short_name)
                return await remote.embed(call, texts, max_tokens)
        if spec.kind == "ollama":
            if not self._checked:
                await remote.check_ollama_model(servers.ollama(spec.url), spec.model)
                self._checked = True
            call = partial(remote.call_ollama, servers.ollama(spec.url), spec.model)
        else:
            call = partial(remote.call_openai, servers.openai_embedder(spec.url), spec.model)
        return await remote.embed(call, texts, max_tokens)


async def open_source(runtime: Runtime, spec: Spec) -> VectorSource:
    if spec == DOWNLOADED:
        return await runtime.service(Builtin).source()
    if spec.kind == "builtin":
        embedder = await asyncio.to_thread(onnx.OnnxEmbedder, Path(spec.model))
        return InProcess(runtime, CachingEmbedder(embedder))
    return Served(runtime, spec)


def _lower_priority() -> None:
    if sys.platform == "linux":  # elsewhere this would lower the whole process
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
