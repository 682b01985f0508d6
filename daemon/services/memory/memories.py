"""The memory service: text is stored at once, and embedded in the background."""

import asyncio
from collections.abc import Mapping, Sequence

import numpy as np

from ....providers.embedding import Embedder, minilm
from ....providers.memory import rows
from ....providers.memory.records import Filter, Memory
from ....providers.memory.sqlite import SqliteStore
from ....providers.memory.text import passages, plain, title
from ....providers.memory.vectors import Matrix
from ....providers.memory.writing import Stored, Writer
from ...core.runtime import Runtime
from ..embedding import Embedding, own_folder
from ..projects import Project, Projects
from .search import Question, Results, ask, search

EMBED_JOB = "embed"
DATABASE_NAME = "memory.db"

_EMBED_BATCH = 16
_PASSAGE_TOKENS = 256
_TITLE_SHARE = 0.5


class Memories:
    def __init__(self, runtime: Runtime) -> None:
        self.store = SqliteStore(runtime.state.root / DATABASE_NAME)
        self._runtime = runtime
        self._embedding = runtime.service(Embedding)
        self._projects = runtime.service(Projects)
        self._opened = False

    async def start(self) -> None:
        if not self._opened:
            await self.store.open()
            self._runtime.on_exit.push_async_callback(self.store.close)
            self._opened = True
        if not own_folder(self._runtime) and not self.store.embedder:
            # Known before it is downloaded, so that imported vectors can be kept meanwhile.
            await self.store.use_embedder(minilm.NAME, minilm.DIMENSIONS)
        await self._request_embedding()

    async def project(self, cwd: str, start_folder: str, env: Mapping[str, str]) -> Project:
        if self._embedding.needs_loading():  # the model has just been downloaded
            await self._request_embedding()
        return await self._gathered(await self._projects.at(cwd, start_folder, env))

    async def project_named(self, key: str) -> Project:
        return await self._gathered(await self._projects.named(key))

    async def gather_all(self) -> None:
        for key in list(self.store.sizes):
            await self.project_named(key)

    async def put(
        self, memories: Sequence[tuple[Memory, Matrix | None]], *, update: bool = True
    ) -> list[Stored]:
        """The text must be redacted already."""
        stored = await self.store.write(
            lambda writer: [writer.put(*one, update) for one in memories]
        )
        if any(matrix is None for _, matrix in memories):
            await self._request_embedding()
        return stored

    async def forget(self, ids: list[str]) -> None:
        def erase(writer: Writer) -> None:
            for row in rows.select(writer.connection, *rows.among("memories.id", ids)):
                writer.delete(row)
            writer.connection.execute("DELETE FROM projects WHERE size = 0")
            writer.indexer.compact()

        await self.store.write(erase)

    async def withdraw(self, source: str) -> None:
        """Deletes what was stored from `source`."""
        found = await self.store.reader.run(rows.select, "source = ?", [source])
        await self.forget([memory.id for memory in found.values()])

    def ask(self, text: str) -> Question:
        """Waits for nothing: while the model is missing or loading, keywords alone are used."""
        return ask(self.store, self._embedding, text)

    async def search(self, question: Question, wanted: Filter, count: int) -> Results:
        return await search(self.store, question, wanted, count)

    async def ready(self) -> Embedder | None:
        """Waits for the model, for callers that want the best answer rather than the soonest."""
        if embedder := await self._embedding.load():
            await self.store.use_embedder(embedder.name, embedder.dimensions)
        return embedder

    async def embed_some(self) -> None:
        """One batch. The job queues itself again while there is more."""
        embedder = await self.ready()
        batch = await self.store.unembedded(_EMBED_BATCH) if embedder else []
        if not embedder or not batch:
            return
        done = [(row, text, await self.vectors_for(embedder, text)) for row, text in batch]
        if self.store.embedder == embedder.name:
            await self.store.write(lambda writer: writer.set_vectors(done))
        await self._request_embedding()

    async def vectors_for(self, embedder: Embedder, text: str) -> Matrix:
        """One for each passage. The first leans toward the title."""
        text = plain(text)
        embed = self._embedding.embed_later
        matrix = np.array([await embed(embedder, part, _PASSAGE_TOKENS) for part in passages(text)])
        if heading := title(text):
            matrix[0] += _TITLE_SHARE * await embed(embedder, heading, _PASSAGE_TOKENS // 2)
            matrix[0] /= np.linalg.norm(matrix[0])
        return matrix

    async def _request_embedding(self) -> None:
        await self._runtime.jobs.add(EMBED_JOB, None, key="")

    async def _gathered(self, project: Project) -> Project:
        """Brings over what was stored under the project's earlier keys."""
        for alias in project.aliases:
            if alias in self.store.sizes:
                move = self.store.write(
                    lambda writer, old=alias: writer.move_project(old, project.key),  # type: ignore[misc]
                    reshapes=True,
                )
                await asyncio.shield(move)
        return project


async def embed_job(runtime: Runtime, _: None) -> None:
    await runtime.service(Memories).embed_some()
