"""Keeping the embedder warm. Queries and background work have a thread each."""

import asyncio
import os
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ...client.files import fingerprint
from ...providers.embedding import Embedder, Vector, minilm
from ..core.host import Host
from ..core.log import log
from ..core.runtime import Runtime
from .embedding_config import EmbeddingConfig


def own_folder(host: Host) -> Path | None:
    chosen = host.config[EmbeddingConfig].model_folder
    return host.state.root / Path(chosen).expanduser() if chosen else None


def download_folder(host: Host) -> Path:
    return host.state.models / minilm.NAME


def model_fix(host: Host) -> str:
    if own_folder(host):
        return "correct embedding.model_folder"
    return "run `claude-hooks model download`"


class Embedding:
    def __init__(self, runtime: Runtime) -> None:
        self.embedder: Embedder | None = None  # None while it is missing or loading
        self._runtime = runtime
        self._queries = ThreadPoolExecutor(1, "embed-query")
        self._background = ThreadPoolExecutor(1, "embed-background", _lower_priority)
        self._source: object = None
        self._loading: asyncio.Task[None] | None = None

    @property
    def loading(self) -> bool:
        return self._loading is not None and not self._loading.done()

    def needs_loading(self) -> bool:
        """True when the setting has changed, or a missing model's files have."""
        return self._source != self._current_source()

    async def load(self) -> Embedder | None:
        if self.needs_loading():
            self.embedder = None
            self._source = self._current_source()
            self._loading = self._runtime.spawn(self._load(self._loading))
        if self._loading:
            await asyncio.shield(self._loading)
        return self.embedder

    def embed_query(self, text: str, max_tokens: int) -> Future[Vector] | None:
        """Starts at once, so that the caller can do other work meanwhile."""
        if self.embedder is None:
            return None
        return self._queries.submit(self.embedder.embed, text, max_tokens)

    async def embed_later(self, embedder: Embedder, text: str, max_tokens: int) -> Vector:
        await self._runtime.jobs.give_way()
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._background, embedder.embed, text, max_tokens)

    def _current_source(self) -> object:
        folder = own_folder(self._runtime) or download_folder(self._runtime)
        if self.embedder:
            return folder
        return folder, [
            fingerprint(folder / name) for name in (".", *(f.path for f in minilm.FILES))
        ]

    async def _load(self, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await asyncio.wait([earlier])
        runtime = self._runtime
        own = own_folder(runtime)
        try:
            self.embedder = await asyncio.to_thread(_open, own or download_folder(runtime), not own)
        except (minilm.ModelError, OSError, ImportError) as error:
            self.embedder = None
            message = f"Recall uses keywords only: {error}"
            runtime.problems.report("model", message, model_fix(runtime))
        else:
            self._source = own or download_folder(runtime)
            log.info("embedder %s is loaded", self.embedder.name)
            runtime.problems.clear("model")


def _open(folder: Path, pinned: bool) -> Embedder:
    if pinned and minilm.wrong_files(folder):
        raise minilm.ModelError("the embedding model is missing or damaged")
    from ...providers.embedding.onnx import OnnxEmbedder

    return OnnxEmbedder(folder)


def _lower_priority() -> None:
    if sys.platform == "linux":  # elsewhere this would lower the whole process
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
