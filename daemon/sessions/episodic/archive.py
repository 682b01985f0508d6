"""Every exchange of every conversation, in a store of its own that is never injected."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from claude_hooks.client.common.redact import shorten
from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.capture.task_text import asked_in
from claude_hooks.daemon.memory.search import closeness
from claude_hooks.daemon.memory.search.search import question_for, search
from claude_hooks.daemon.memory.store.memories import Memories, required
from claude_hooks.daemon.memory.store.vectors import embed_waiting
from claude_hooks.daemon.memory.text.gists import gist
from claude_hooks.daemon.turns.forgetting.erasure import Erasures, ErasureWatch
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.providers.memory.records import MAX_TEXT_BYTES, Filter, Memory
from claude_hooks.providers.memory.sqlite import SqliteStore
from claude_hooks.providers.memory.text import plain
from claude_hooks.providers.memory.tombstones import source_mark

EMBED_JOB = "episodic.embed"

_RETRY_SECONDS, _PATIENCE_SECONDS = 300, 10
_QUOTE_CHARS = 500
_ROOMS = (40_000, 20_000, 10_000)  # characters; the last fits in any script


def path_of(runtime: Runtime) -> Path:
    return runtime.state.root / "episodes.db"


def exchange(turn: Turn, host: str = "") -> Memory:
    """`host` names the machine that sent it, if another did."""
    commands = "\n".join(f"$ {command}" for command in turn.commands)
    said = "\n\n".join(
        filter(None, [*turn.texts("plan", "remark", "reply"), commands, *turn.errors])
    )
    prompt = asked_in(turn)
    texts = (
        f"## Prompt\n{shorten(prompt, n // 2)}\n\n## Result\n{shorten(said, n)}" for n in _ROOMS
    )
    text = next(one for one in texts if len(one.encode()) <= MAX_TEXT_BYTES)
    return Memory(
        text=text,
        project=turn.project,
        session=turn.session,
        time=datetime.fromtimestamp(turn.time, UTC),
        source="/".join(filter(None, (host, turn.source))),
        metadata={"host": host} if host else {},
    )


def piece_of(exchange: Memory) -> Piece:
    return Piece(
        key=exchange.id,
        text=plain(exchange.text),
        project=exchange.project,
        session=exchange.session,
        turn=exchange.source or "",
    )


class EpisodicArchive:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._opening: asyncio.Task[SqliteStore] | None = None

    async def store(self) -> SqliteStore:
        if self._opening is None or (self._opening.done() and self._opening.exception()):
            self._opening = self._runtime.spawn(self._open())
        return await asyncio.shield(self._opening)

    async def put(
        self,
        exchanges: Sequence[Memory],
        replacing: Sequence[Memory] = (),
        watch: ErasureWatch | None = None,
    ) -> int:
        """Returns how many are new. Those of `replacing` that are not among them are erased."""
        barred = self._runtime.service(Memories).tombstones
        sources = {one.source for one in exchanges}
        store, gone = await self.store(), [one.id for one in replacing if one.source not in sources]
        if gone:
            await store.write(lambda writer: writer.erase(gone))
            await store.writer.scrub()
        async with self._runtime.service(Erasures).lock:
            kept = [one for one in exchanges if source_mark(one.source or "") not in barred]
            if watch:
                kept = [one for one in kept if not watch.has_forgotten(piece_of(one))]
            stored = await store.write(lambda writer: [writer.put(one, None, True) for one in kept])
        await self._runtime.jobs.add(EMBED_JOB, None, key="")
        return sum(one.outcome == "added" for one in stored)

    async def conversation(self, session: str, host: str = "") -> list[Memory]:
        found = await (await self.store()).newest(Filter(session=session))
        return [one for one in reversed(found) if one.metadata.get("host", "") == host]

    async def search(
        self, query: str, projects: tuple[str, ...] | None, count: int
    ) -> list[dict[str, Any]]:
        store, model = await self.store(), await required(self._runtime).vectors.ready()
        model = model if model and model.name == store.embedder else None
        results = await search(
            store, question_for(model, query, _PATIENCE_SECONDS), model, Filter(projects), count, 0
        )
        return [
            {
                "quote": gist(hit.memory, _QUOTE_CHARS, results.term_weights, hit.passage),
                "raw": hit.memory.text,
                "match_pct": min(
                    max(round(100 * (hit.coverage if hit.cosine is None else hit.cosine)), 0), 100
                ),
                "location": "/".join(
                    filter(
                        None,
                        (hit.memory.metadata.get("host"), hit.memory.project, hit.memory.session),
                    )
                ),
                "project": hit.memory.project,
                "session": hit.memory.session,
                "time": hit.memory.time.isoformat(),
            }
            for hit in results.hits
            if hit.matched_terms or closeness.is_related(hit, results)
        ]

    async def stats(self) -> dict[str, int]:
        query = """SELECT count(DISTINCT session), count(*), count(signs), count(DISTINCT project)
            FROM memories"""
        (row,) = await (await self.store()).reader.query(query)
        return dict(zip(("conversations", "exchanges", "embedded", "projects"), row, strict=True))

    async def _open(self) -> SqliteStore:
        store = SqliteStore(path_of(self._runtime))
        await store.open()
        self._runtime.on_exit.push_async_callback(store.close)
        return store


async def embed(runtime: Runtime, _: None) -> None:
    """One batch, with memory's embedder. It queues itself again while there is more."""
    store = await runtime.service(EpisodicArchive).store()
    if model := await runtime.service(Memories).vectors.ready(None):
        await store.use_embedder(model.name, model.dimensions)
        with suppress(UnavailableError):
            if await embed_waiting(store, model):
                await runtime.jobs.add(EMBED_JOB, None, key="")
            return
    if await store.unembedded(1):
        await runtime.jobs.add(EMBED_JOB, None, key="", delay=_RETRY_SECONDS)
