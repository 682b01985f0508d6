"""Giving stored texts their vectors, in the background, and moving them to another embedder."""

import asyncio
from contextlib import suppress

from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.embedding.model import Model
from claude_hooks.daemon.models.embedding.service import Embedding
from claude_hooks.daemon.models.embedding.sources import DOWNLOADED, spec_of
from claude_hooks.daemon.models.embedding_config import EmbeddingConfig
from claude_hooks.providers.embedding import builtin
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory import staging
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.sqlite import SqliteStore
from claude_hooks.providers.memory.text import passages, plain, title
from claude_hooks.providers.memory.vectors import Matrix

EMBED_JOB = "embed"
PASSAGE_TOKENS = 256

_BATCH = 16
_TITLE_SHARE = 0.25  # a turn's title is its prompt, and more of that drowns out its answer
_LOADING_SECONDS = 10  # calibrating a large model takes longer than a command should wait


class MemoryVectors:
    def __init__(self, runtime: Runtime, store: SqliteStore) -> None:
        self.turn = asyncio.Lock()
        self._runtime, self._store = runtime, store
        self._embedding = runtime.service(Embedding)
        self._embedding.on_ready = self.request

    @property
    def serving(self) -> Model | None:
        """The model of the stored vectors, if it is at hand."""
        return self._embedding.model_of(self._store.embedder)

    async def request(self) -> None:
        await self._runtime.jobs.add(EMBED_JOB, None, key="")

    async def notice_new_model(self) -> None:
        """Whoever loads it first must also have the waiting texts embedded."""
        if self._embedding.needs_loading():
            await self.request()

    async def choose_space(self) -> None:
        primary = spec_of(self._runtime, self._runtime.config[EmbeddingConfig].primary)
        if primary == DOWNLOADED and not self._store.embedder:
            # Known before it is downloaded, so that imported vectors can be kept meanwhile.
            await self._store.use_embedder(builtin.NAME, builtin.DIMENSIONS)

    async def ready(self, seconds: float | None = _LOADING_SECONDS) -> Model | None:
        """Waits for the model, for callers that want the best answer rather than the soonest."""
        await self.notice_new_model()
        wanted = await self._embedding.load(self._store.embedder, seconds)
        if wanted:
            former = self._embedding.former
            bridging = former and not former.is_gone and any(self._store.sizes.values())
            if wanted.name == self._store.embedder or not bridging or former is not self.serving:
                await self._take_over(wanted)
        return self.serving

    async def work(self) -> None:
        """One batch. The job queues itself again while there is more, or after an outage."""
        serving, wanted = await self.ready(None), self._embedding.wanted
        async with self.turn:
            try:
                worked = (
                    serving and not serving.is_down and await embed_waiting(self._store, serving)
                )
                if not worked:
                    if not wanted or wanted is serving:
                        return
                    await self._stage_some(wanted)
            except UnavailableError:
                if not wanted or wanted.is_down:
                    return
        await self.request()

    async def embedded(self, memory: Memory) -> Matrix | None:
        """Its vectors, made now if they are still to come. None without a model."""
        model = await self.ready()
        async with self.turn:
            row = await self._store.row_of(memory.id)
            if model and row and await self._store.matrix_of(memory.id) is None:
                with suppress(UnavailableError):
                    await _embed(self._store, model, [(row, memory.text)])
        return await self._store.matrix_of(memory.id)

    async def _stage_some(self, model: Model) -> None:
        if batch := await self._store.writer.run(staging.unstaged, model.name, _BATCH):
            done = await with_vectors(model, batch)
            await self._store.writer.run(staging.stage, done)
        elif model is self._embedding.wanted:
            await self._take_over(model)

    async def _take_over(self, model: Model) -> None:
        await self._store.use_embedder(model.name, model.dimensions)
        if self._embedding.former:
            self._embedding.drop_former()
            await self._store.writer.run(staging.discard)
        await self._embedding.remove_earlier_download()


async def embed_waiting(store: SqliteStore, model: Model) -> bool:
    """Gives one batch of texts their vectors. False if none was waiting."""
    if batch := await store.unembedded(_BATCH):
        await _embed(store, model, batch)
    return bool(batch)


async def _embed(store: SqliteStore, model: Model, batch: list[tuple[int, str]]) -> None:
    done = await with_vectors(model, batch)
    # The store may have gone over to another embedder meanwhile.
    await store.write(
        lambda writer: writer.set_vectors(done if store.embedder == model.name else [])
    )


async def with_vectors(model: Model, batch: list[tuple[int, str]]) -> list[tuple[int, str, Matrix]]:
    """One for each passage. The first leans toward the title."""
    texts = [plain(text) for _, text in batch]
    parts, titles = list(map(passages, texts)), list(map(title, texts))
    vectors = await model.passages([part for own in parts for part in own], PASSAGE_TOKENS)
    matrices = np.split(vectors, np.cumsum([len(own) for own in parts])[:-1])
    if titled := [matrix for matrix, heading in zip(matrices, titles, strict=True) if heading]:
        leanings = await model.passages(list(filter(None, titles)), PASSAGE_TOKENS // 2)
        for matrix, leaning in zip(titled, leanings, strict=True):
            matrix[0] += _TITLE_SHARE * leaning
            matrix[0] /= np.linalg.norm(matrix[0]) or 1
    return [(row, text, matrix) for (row, text), matrix in zip(batch, matrices, strict=True)]
