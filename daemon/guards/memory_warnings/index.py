"""The terms of every warning that a memory holds, in memory: a guard has a few milliseconds."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.memory_warnings.ruled_out import bans_in
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.conflicts import rejected_in
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.index.keywords import Sought
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.sentences import split_sentences
from claude_hooks.providers.memory.terms import terms
from claude_hooks.providers.memory.text import prompt_and_result

_KINDS = ("gotcha", "decision", "preference")
_BATCH = 500
_CATCHING_UP_SECONDS = 0.02
_AGAINST = lazy_regex(
    r"\b(?:never|not|don't|avoid|instead|must|only|careful|beware|gotcha|breaks?|broke|wipe[sd]?"
    r"|corrupt\w*|lost|loses?|fails?|deadlocks?|before|first)\b",
    re.IGNORECASE,
)


class WarningIndex:
    """It only grows. What it finds is read from the store, which has the last word."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store = runtime, runtime.service(Memories).store
        self._ids: dict[tuple[str, str], set[str]] = defaultdict(set)  # by project and term
        self._change, self._writes, self._reshapes = 0, -1, -1
        self._reading: asyncio.Task[None] | None = None

    def catch_up(self) -> asyncio.Task[None]:
        if self._reading is None or (self._reading.done() and self._writes != self._store.writes):
            self._reading = self._runtime.spawn(self._read())
        return self._reading

    async def holding(self, sought: Sought, projects: tuple[str, ...], most: int) -> list[Memory]:
        if self._writes != self._store.writes:
            await asyncio.wait([self.catch_up()], timeout=_CATCHING_UP_SECONDS)
        if self._writes != self._store.writes:
            return await self._store.holding(sought, Filter(projects, _KINDS), most)
        found = [
            one
            for project in projects
            for demand in sought
            for one in set.intersection(*(self._any(project, any_of) for any_of in demand))
        ]
        memories = await self._store.get(found[: 5 * most]) if found else []
        fitting = filter(Filter(projects, _KINDS).admits, memories)
        return sorted(fitting, key=lambda memory: memory.time, reverse=True)[:most]

    def _any(self, project: str, any_of: Collection[str]) -> set[str]:
        return set().union(*(self._ids.get((project, term), ()) for term in any_of))

    async def _read(self) -> None:
        store, writes = self._store, self._store.writes
        if self._reshapes != store.reshapes:
            await self._runtime.jobs.give_way()
            self._ids.clear()
            reshapes, self._change = store.reshapes, await store.last_change()
            async for page in store.pages(Filter(kinds=_KINDS), _BATCH):
                await self._add(list(page.values()))
                await self._runtime.jobs.give_way()
            self._reshapes = reshapes
        while True:
            found, last = await store.changed_after(self._change, _KINDS, _BATCH)
            if last == self._change:
                break
            await self._add(found)
            if last - self._change >= _BATCH:
                await self._runtime.jobs.give_way()
            self._change = last
        self._writes = writes

    async def _add(self, memories: list[Memory]) -> None:
        for memory, held in await asyncio.to_thread(_with_terms, memories):
            for term in held:
                self._ids[memory.project, term].add(memory.id)


def _with_terms(memories: list[Memory]) -> list[tuple[Memory, set[str]]]:
    return [(one, set(terms("\n".join(warnings_in(one))))) for one in memories]


def warnings_in(memory: Memory) -> Iterator[str]:
    turn = prompt_and_result(memory.text)
    if turn is None and len(memory.text) <= 400:
        yield from (
            [memory.text]
            if (
                memory.kind != "preference"
                or bool(
                    _AGAINST.search(memory.text) or rejected_in(memory.text) or bans_in(memory.text)
                )
            )
            else []
        )
    else:
        sentences = split_sentences("\n".join(turn or [memory.text]))
        yield from (one for one in sentences if len(one) <= 600 and _AGAINST.search(one))
