"""Storing memories that come from elsewhere, in bulk: an import or a restore."""

from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.pieces import former_pieces_of
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.memory.indexer import CountedTerms
from claude_hooks.providers.memory.records import Memory, content_hash
from claude_hooks.providers.memory.vectors import Matrix

Batch = list[tuple[Memory, Matrix | None]]

_AT_ONCE = 1000
_COMPACT_AFTER = 1000


class Forecast:
    """What storing would come to, for a dry run."""

    def __init__(self, runtime: Runtime) -> None:
        self._memories = runtime.service(Memories)
        self._held: set[tuple[str, bytes]] = set()  # with what would be, as no first copy is stored

    async def outcomes(self, new: list[Memory]) -> list[str]:
        twins = await self._memories.store.with_texts([one.text for one in new]) if new else []
        self._held |= {(twin.project, content_hash(twin.text)) for twin in twins}
        return [self._outcome(memory) for memory in new]

    def _outcome(self, memory: Memory) -> str:
        if self._memories.is_forgotten(memory, memory.project):
            return "forgotten"
        if (identity := (memory.project, content_hash(memory.text))) in self._held:
            return "known"
        self._held.add(identity)
        return "added"


class Loader:
    """It leaves out what a `forget` selects while it runs, even in rows that come after that.

    With `holds_lock`, the caller keeps every `forget` waiting.
    """

    def __init__(self, runtime: Runtime, *, revive: bool = False, holds_lock: bool = False) -> None:
        erasures = runtime.service(Erasures)
        self._watch, self._lock = erasures.watch(), nullcontext() if holds_lock else erasures.lock
        self.outcomes: Counter[str] = Counter()
        self.projects: Counter[str] = Counter()  # of those that were added
        self.differing: list[str] = []  # ids of memories that hold the same turn in other words
        self._runtime = runtime
        self._memories = runtime.service(Memories)
        self._revive = revive
        self._keys = {GLOBAL: GLOBAL}

    async def load(self, batch: Batch, terms_by_text: Mapping[str, CountedTerms] = {}) -> None:
        for memory, _ in batch:
            if memory.project not in self._keys:
                await self._runtime.service(Projects).note([memory.project])
                self._keys[memory.project] = (
                    await self._memories.project_named(memory.project)
                ).key
            memory.project = self._keys[memory.project]
        for start in range(0, len(batch), _AT_ONCE):
            await self._runtime.jobs.give_way()
            async with self._lock:
                part = self._without_forgotten(batch[start : start + _AT_ONCE])
                stored = await self._memories.put(
                    part, update=False, revive=self._revive, terms_by_text=terms_by_text
                )
            self.outcomes.update(one.outcome for one in stored)
            self.differing += [one.id for one in stored if one.outcome == "differs"]
            pairs = zip(part, stored, strict=True)
            self.projects.update(m.project for (m, _), one in pairs if one.outcome == "added")

    def _without_forgotten(self, batch: Batch) -> Batch:
        if not self._watch.selections:
            return batch
        kept = []
        for memory, matrix in batch:
            is_gone, *in_history = map(self._watch.has_forgotten, former_pieces_of(memory))
            if is_gone:
                self.outcomes["forgotten"] += 1
            else:
                history = zip(memory.history, in_history, strict=True)
                memory.history = [old for old, gone in history if not gone]
                kept.append((memory, matrix))
        return kept

    async def finish(self) -> None:
        if self.outcomes["added"] > _COMPACT_AFTER:
            await self._memories.store.write(lambda writer: writer.indexer.compact())
