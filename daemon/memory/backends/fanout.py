"""One search across the local store and every back end that is on, fused and without repeats."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath

import msgspec
from msgspec.structs import replace

from claude_hooks.client.common.redact import redact, redact_within
from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends import guests
from claude_hooks.daemon.memory.backends.config import LocalConfig
from claude_hooks.daemon.memory.backends.guests import Guest
from claude_hooks.daemon.memory.backends.links import Link, Links, settings_of
from claude_hooks.daemon.memory.search.search import LOCAL, Hit, Question, Results
from claude_hooks.daemon.memory.store.authors import Authors
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.vectors import PASSAGE_TOKENS
from claude_hooks.daemon.models.embedding.model import Model
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.backends import Found, Search, Space
from claude_hooks.providers.embedding import Vector
from claude_hooks.providers.memory.records import MAX_TEXT_BYTES, Filter, Memory, content_hash

_SPARE_CANDIDATES = 2  # beyond a back end's recall_k, for the gate to choose from
_SCORING_SECONDS = 0.1
_LOADING_SHARE = 0.6  # of a hook's time, may go to waiting for a large project's index
_REMEMBERED = 500


class Fanout:
    def __init__(self, runtime: Runtime) -> None:
        self.seen: Recent[str, Memory] = Recent(
            _REMEMBERED
        )  # by id; they are stored only elsewhere
        self._runtime = runtime
        self._memories, self._links = runtime.service(Memories), runtime.service(Links)
        self._vectors: Recent[tuple[str, bytes], Vector] = Recent(_REMEMBERED)

    def searched(self) -> list[Link]:
        links = self._links.by_name.values()
        return [link for link in links if link.settings.recall_k and link.kind.searched]

    async def search(
        self, question: Question, wanted: Filter, count: int, half_life: float, until: float | None
    ) -> Results:
        """A hook gives the moment `until`, on the monotonic clock, and so gets `recall_k`."""
        patience = None if until is None else (until - time.monotonic()) * _LOADING_SHARE
        locally = self._memories.search(question, wanted, count, half_life, patience)
        own_too = until is None or self._runtime.config[LocalConfig].recall_k > 0
        if not (links := self.searched()) and own_too:
            return await locally
        model = self._memories.vectors.serving
        results, *answers = await asyncio.gather(
            locally, *(self.ask(link, question, wanted, count, until) for link in links)
        )
        assert isinstance(results, Results)
        finds = [
            (link.name, one)
            for link, found in zip(links, answers, strict=True)
            if isinstance(found, list)
            for one in found
        ]
        results, strangers = await self._sorted_out(results, finds, wanted, own_too)
        if not strangers:
            return results
        if model and (direction := question.direction()) is not None:
            await self._measure(strangers, model, direction, results, until)
        return await asyncio.to_thread(guests.joined, results, strangers)

    async def ask(
        self, link: Link, question: Question, wanted: Filter, count: int, until: float | None
    ) -> list[Found] | None:
        """None if it could not answer. What it gives has a project, and no secret."""
        store, settings = self._memories.store, link.settings
        if link.breaker.fault:
            return None
        limit = count if until is None else settings.recall_k + _SPARE_CANDIDATES
        text, vector = redact(question.text), await question.awaited_direction()
        if vector is not None and len(vector) != store.dimensions:
            vector = None
        search = Search(
            text, wanted.projects, limit, Space(store.embedder, store.dimensions), vector
        )
        seconds = settings.timeout if until is None else settings.recall_seconds
        left = settings.timeout if until is None else until - _SCORING_SECONDS - time.monotonic()
        return await link.search(search, seconds, left)

    async def welcomed(self, memory: Memory) -> Memory | None:
        """A memory from elsewhere, with a project and without secrets. None if it is forgotten."""
        text = redact_within(memory.text.replace("\0", ""), MAX_TEXT_BYTES // 4)
        project = memory.project or await self._project_at(memory.metadata.get("cwd"))
        project = (await self._runtime.service(Projects).named(project)).key
        welcome = msgspec.structs.replace(memory, text=text, project=project)
        welcome = self._runtime.service(Authors).as_last_known().arriving(welcome)
        barred = any(self._memories.is_forgotten(one, project) for one in (memory, welcome))
        return None if barred or not text.strip() else welcome

    def remember(self, memory: Memory) -> None:
        """So that `memory show` and `memory forget` know its id."""
        self.seen[memory.id] = memory

    def within_limits(self, hits: Sequence[Hit]) -> list[Hit]:
        """No back end gives more than its recall_k."""
        used: Counter[str] = Counter()
        kept = []
        for hit in hits:
            if name := next((one for one in hit.backends if used[one] < self._limit(one)), None):
                used[name] += 1
                kept.append(hit)
        return kept

    def _limit(self, name: str) -> int:
        runtime = self._runtime
        return (
            runtime.config[LocalConfig] if name == LOCAL else settings_of(runtime, name)
        ).recall_k

    async def _sorted_out(
        self, results: Results, finds: list[tuple[str, Found]], wanted: Filter, own_too: bool
    ) -> tuple[Results, list[Guest]]:
        """Where we hold a memory ourselves, our version counts: theirs may be outdated."""
        store, hits = self._memories.store, {hit.memory.id: hit for hit in results.hits}
        by_text = {hit.memory.text: hit.memory.id for hit in results.hits}
        others = []
        for name, found in finds:
            known = found.memory.id if found.memory.id in hits else by_text.get(found.memory.text)
            if known:
                hits[known] = replace(hits[known], backends=(*hits[known].backends, name))
            else:
                others.append((name, found))
        versions = await store.own_versions([found.memory for _, found in others]) if others else {}
        strangers: dict[bytes, Guest] = {}
        for name, found in others:
            if found.memory.id in versions:  # the local search has judged it, if that is on
                memory = None if own_too else versions[found.memory.id]
            elif memory := await self.welcomed(found.memory):
                self.remember(memory)
            if memory and wanted.admits(memory) and memory.id not in hits:
                cosine = found.cosine if memory.text == found.memory.text else None
                fresh = Guest(memory, cosine, found.passage)
                strangers.setdefault(content_hash(memory.text), fresh).backends.append(name)
        kept = [hit for hit in hits.values() if own_too or hit.backends != (LOCAL,)]
        return replace(results, hits=kept), list(strangers.values())

    async def _measure(
        self,
        strangers: list[Guest],
        model: Model,
        direction: Vector,
        results: Results,
        until: float | None,
    ) -> None:
        """Those for which time runs out are judged by keywords."""
        for guest in strangers:
            if guest.cosine is None:
                text, terms = guest.memory.text, results.query.terms
                guest.passage, part = guests.likeliest_passage(text, terms)
                vector = await self._vector_of(part, model, until)
                if vector is not None and len(vector) == len(direction):
                    guest.cosine = float(vector @ direction)
            guest.cosine = guest.cosine and guest.cosine * model.scale

    async def _vector_of(self, text: str, model: Model, until: float | None) -> Vector | None:
        key = model.name, content_hash(text)
        left = 10 if until is None else until - time.monotonic()
        if key not in self._vectors and left > 0:
            with suppress(UnavailableError):
                self._vectors[key] = (await model.passages([text], PASSAGE_TOKENS, left))[0]
        return self._vectors.get(key)

    async def _project_at(self, folder: object) -> str:
        """No git is run in a folder that a server names. With no folder, it is for all projects."""
        if not isinstance(folder, str) or not folder:
            return GLOBAL
        holders = [
            (len(top), key)
            for key, top in (await self._runtime.service(Projects).known()).items()
            if top and PurePath(folder).is_relative_to(top)
            if top == folder or not key.startswith("path:")
        ]
        return max(holders)[1] if holders else f"path:{folder}"
