"""Turns played into a real store, in this process, with the product's own capture and search."""

import tempfile
from concurrent.futures import Future
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from claude_hooks.daemon.memory.capture import placement, task_text
from claude_hooks.daemon.memory.search.search import question_for, search
from claude_hooks.daemon.memory.store.vectors import with_vectors
from claude_hooks.daemon.models.embedding.calibration import Calibration, centred
from claude_hooks.daemon.models.embedding.spaces import BUILTIN_CALIBRATION
from claude_hooks.providers.embedding import builtin
from claude_hooks.providers.memory.records import Filter
from claude_hooks.providers.memory.sqlite import SqliteStore
from training.steps import vectors_for
from training.vectors import vectors_of


class CachedModel:
    """As much of the daemon's `Model` as a search needs."""

    in_process = multilingual = True

    def __init__(self):
        calibration = msgspec.json.decode(BUILTIN_CALIBRATION.read_bytes(), type=Calibration)
        self.scale = calibration.scale
        self._query_centre = np.array(calibration.query_centre, np.float32)
        self._document_centre = np.array(calibration.document_centre, np.float32)

    def query(self, text, max_tokens, _patience):
        done = Future()
        done.set_result(centred(vectors_of([text], max_tokens)[0], self._query_centre))
        return done

    async def passages(self, texts, max_tokens):
        return centred(vectors_of(texts, max_tokens), self._document_centre)


MODEL = CachedModel()


@asynccontextmanager
async def scratch_store():
    with tempfile.TemporaryDirectory() as folder:
        store = SqliteStore(Path(folder, "memory.db"))
        await store.open()
        await store.writer.run_bare(lambda connection: connection.pragma("synchronous", 0))
        await store.use_embedder(builtin.NAME, builtin.DIMENSIONS)
        try:
            yield store
        finally:
            await store.close()


async def put(store, memory):
    """Returns it as stored, and its vectors."""
    ((_, _, matrix),) = await with_vectors(MODEL, [(0, memory.text)])

    def write(writer):
        stored = writer.put(memory, None, update=True)
        (row,) = writer.connection.execute("SELECT row FROM memories WHERE id = ?", (stored.id,))
        writer.set_vectors([(*row, memory.text, matrix)])
        return stored.id

    return replace(memory, id=await store.write(write)), matrix


async def search_for(store, question, project, without, count):
    return await search(store, question, MODEL, Filter((project,), without=without), count, 14)


def question_of(prompt, session, *, with_vector=True):
    return replace(question_for(MODEL if with_vector else None, prompt, 0), session=session)


def placed(record, task, heads):
    """The task with this turn in it, which may be a new one. None for a chore."""
    record = replace(record, step=placement.judge(record, task, vectors_for(record, task), heads))
    if record.step is None:
        return None
    return [record] if record.step.task == record.key else [*task, record]


def memory_of(task):
    return task_text.memory_of(task, "markdown", "general")
