"""The llamafile engines: one for the embedder, and one for each chat model in use."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.processes.supervisor import Supervised
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.config import LlamafileConfig
from claude_hooks.daemon.models.embedding_config import EmbeddingConfig
from claude_hooks.daemon.models.files import EMBEDDING, launch_of
from claude_hooks.providers import llamafile
from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.http import Http
from claude_hooks.providers.llamafile import Launch, LlamafileServer


class LlamafileEngine(Supervised[LlamafileServer]):
    def __init__(self, runtime: Runtime, label: str, launch: Launch, gpu: str) -> None:
        super().__init__(runtime, f"the {label} engine", self._start_server)
        self.launch, self.gpu = launch, gpu
        self.predecessor: asyncio.Task[None] | None = None  # its retiring; it may hold the port
        self._spare_gpu = gpu == "off"

    async def _start_server(self) -> LlamafileServer:
        """Once the GPU is to blame for a failure, it stays on the CPU."""
        if self.predecessor:
            await asyncio.wait([self.predecessor])
        if not self._spare_gpu and not (self.last_crashed and self.last_crashed.gpu):
            try:
                return await llamafile.start(self.launch, gpu=True)
            except RefusedError as error:
                log.warning("%s is tried on the CPU, since %s", self.name, error)
        server = await llamafile.start(self.launch, gpu=False)
        self._spare_gpu = True
        return server


class Engines:
    def __init__(self, runtime: Runtime) -> None:
        self.by_label: dict[str, LlamafileEngine] = {}
        self._runtime = runtime
        self._retiring: dict[str, asyncio.Task[None]] = {}
        self._making_room = asyncio.Lock()
        runtime.on_exit.push_async_callback(self._stop_all)

    @asynccontextmanager
    async def client(self, label: str, gguf: Path | None = None) -> AsyncIterator[Http]:
        """`gguf` may be another file than the label's: an embedder that is being replaced."""
        launch = launch_of(self._runtime, label)
        if gguf and gguf != launch.gguf:
            engine = self._engine(f"{label} (previous)", replace(launch, gguf=gguf))
        else:
            engine = self._engine(label, launch)
        if not engine.is_live:
            if fault := llamafile.fault_in(engine.launch):
                raise RefusedError(f"{fault}; see `claude-hooks models pull {label}`")
            if label != EMBEDDING:
                async with self._making_room:
                    await self._make_room_for(engine)
        async with engine.lease() as server:
            yield server.http

    def apply_config(self) -> None:
        """An engine whose settings have changed stops as soon as its requests have ended."""
        config = self._runtime.config[LlamafileConfig]
        embedding = self._runtime.config[EmbeddingConfig]
        embeds = "llamafile" in (embedding.primary, embedding.fallback)
        for label, engine in list(self.by_label.items()):
            known = (label == EMBEDDING and embeds) or label in config.models
            if known and (engine.launch, engine.gpu) == (
                launch_of(self._runtime, label),
                config.gpu,
            ):
                engine.set_idle_seconds(config.idle_seconds_of(label))
            else:
                self._retiring[label] = self._runtime.spawn(_retire(self.by_label.pop(label)))

    def _engine(self, label: str, launch: Launch) -> LlamafileEngine:
        if label in self.by_label and self.by_label[label].launch != launch:
            self.apply_config()  # the engine has just been pulled
        if label not in self.by_label:
            config = self._runtime.config[LlamafileConfig]
            engine = self.by_label[label] = LlamafileEngine(
                self._runtime, label, launch, config.gpu
            )
            engine.set_idle_seconds(config.idle_seconds_of(label))
            engine.predecessor = self._retiring.pop(label, None)
        return self.by_label[label]

    async def _make_room_for(self, engine: LlamafileEngine) -> None:
        """Stops the least recently used that is idle, or waits for one to be."""
        while not engine.is_live:
            others = [e for e in self.by_label.values() if e.is_live and not e.launch.embeds]
            if len(others) < self._runtime.config[LlamafileConfig].max_chat_models:
                return
            if idle := [one for one in others if not one.leases]:
                await min(idle, key=lambda one: one.last_used).stop()
                continue
            waits = [asyncio.create_task(one.released.wait()) for one in others]
            try:
                await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for wait in waits:
                    wait.cancel()

    async def _stop_all(self) -> None:
        await asyncio.gather(*(engine.stop() for engine in self.by_label.values()))


async def _retire(engine: LlamafileEngine) -> None:
    await engine.released.wait()
    await engine.stop()
