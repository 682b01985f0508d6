"""The memory service: text is stored at once, and embedded in the background."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from claude_hooks.client import launch
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import file_stamp
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.problems import Problem
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.search.search import Question, Results, question_for, search
from claude_hooks.daemon.memory.store.vectors import MemoryVectors
from claude_hooks.daemon.models.embedding_config import EmbeddingConfig
from claude_hooks.daemon.workspace.projects import Project, Projects
from claude_hooks.providers.database import DAMAGED
from claude_hooks.providers.memory.indexer import CountedTerms
from claude_hooks.providers.memory.records import Filter, Memory, Revision
from claude_hooks.providers.memory.sqlite import SqliteStore
from claude_hooks.providers.memory.tombstones import Tombstones, source_mark, text_mark
from claude_hooks.providers.memory.vectors import Matrix
from claude_hooks.providers.memory.writer import Stored, Writer

DATABASE_NAME = "memory.db"
TOMBSTONES_NAME = "forgotten"
DAMAGE_PROBLEM = "memory-database"
REBUILD_JOB, RECONCILE_JOB = "rebuild", "reconcile"
TURNS_KEPT_UNTIL = "turns-kept-until"  # a setting: when the last turn that it holds was settled
RESTORING = "run `claude-hooks memory restore`; the turns since that backup come back by themselves"

_COMMAND_PATIENCE = 10
_QUICK_TO_OPEN_SECONDS = 1  # only a migration takes longer


class Memories:
    def __init__(self, runtime: Runtime) -> None:
        # Among the daily backups, where `forget` reaches it and it is rotated.
        backup = (
            runtime.state.backups / f"memory-{datetime.now():%Y%m%d-%H%M%S}000-before-upgrade.db"
        )
        self.store = SqliteStore(runtime.state.root / DATABASE_NAME, self.check_for_damage, backup)
        self.tombstones = Tombstones(runtime.state.root / TOMBSTONES_NAME)
        self._runtime = runtime
        self.vectors = MemoryVectors(runtime, self.store)
        self._projects = runtime.service(Projects)
        self._projects.count_memories = lambda key: self.store.sizes.get(key, 0)
        stamp = file_stamp(self.store.path)
        self.was_missing = stamp is None or stamp.size == 0
        self._opened = False
        self._damage_check: asyncio.Task[None] | None = None

    async def start(self) -> None:
        if not self._opened:
            await self._open()
            self._runtime.on_exit.push_async_callback(self.store.close)
            self._opened = True
        await self.vectors.choose_space()
        await self.vectors.request()

    def unmended_damage(self) -> Problem | None:
        return next((p for p in self._runtime.problems.open() if p.key == DAMAGE_PROBLEM), None)

    def check_for_damage(self) -> asyncio.Task[None]:
        """A damaged file is set aside, so that new turns go into a sound one."""
        if self._damage_check is None or self._damage_check.done():
            self._damage_check = self._runtime.spawn(self._set_aside_if_damaged())
        return self._damage_check

    async def project(
        self, cwd: str, start_folder: str, env: Mapping[str, str], *, registers: bool = True
    ) -> Project:
        await self.vectors.notice_new_model()
        project = await self._projects.at(cwd, start_folder, env, registers=registers)
        return await self._gathered(project)

    async def project_named(self, key: str) -> Project:
        return await self._gathered(await self._projects.named(key))

    async def gather_all(self) -> None:
        for key in list(self.store.sizes):
            await self.project_named(key)

    async def put(
        self,
        memories: Sequence[tuple[Memory, Matrix | None]],
        *,
        update: bool = True,
        revive: bool = False,
        terms_by_text: Mapping[str, CountedTerms] = {},
    ) -> list[Stored]:
        """The text must be redacted already.

        `update` is for what is said now. Without it, a text that was forgotten is refused, unless
        `revive` is set. A turn that was forgotten is refused either way.
        """

        def write(writer: Writer) -> list[Stored]:
            writer.terms_by_text = terms_by_text
            # On the writer's thread, so that no `forget` can come between the check and the write.
            if self.tombstones and (revive or update):
                said = (one for one, _ in memories if revive or not one.author)
                self.tombstones.lift(m for one in said for m in _marks(one, sources=revive))
            return [
                writer.put(self.without_forgotten_history(memory), matrix, update)
                if not self.is_forgotten(memory, memory.project)
                else Stored("", "forgotten")
                for memory, matrix in memories
            ]

        stored = await self.store.write(write)
        if any(matrix is None for _, matrix in memories):
            await self.vectors.request()
        return stored

    async def change(self, memory_id: str, how: Callable[[Memory], Memory]) -> Memory | None:
        def write(writer: Writer) -> Memory | None:
            if changed := writer.change(memory_id, how):  # the user's own words lift a tombstone
                self.tombstones.lift(
                    [text_mark(changed.text), text_mark(changed.text, changed.project)]
                )
            return changed

        changed = await self.store.write(write)
        await self.vectors.request()
        return changed

    async def absorb(
        self, newer: Memory, older: Memory, reason: Literal["merged", "superseded"]
    ) -> bool:
        return await self.store.write(lambda writer: writer.absorb(newer, older, reason))

    async def reinstate(self, heir_id: str, former_id: str) -> Stored | None:
        stored = await self.store.write(lambda w: w.reinstate(heir_id, former_id))
        await self.vectors.request()
        return stored

    async def replace_with(self, snapshot: Path) -> None:
        async with self.vectors.turn:
            await self.store.replace_with(snapshot)
            await self.store.set_setting(TURNS_KEPT_UNTIL, str(time.time()))  # they are not lost
        await self.start()

    async def erase(self, ids: Collection[str]) -> None:
        """Leaves no tombstone. The text stays in the journal until the store is scrubbed."""
        await self.store.write(lambda writer: writer.erase(ids))

    async def note_use(self, ids: Sequence[str]) -> None:
        if ids:
            await self.store.write(lambda writer: writer.note_use(ids))

    def ask(self, text: str, patience: float = 0) -> Question:
        """Waits for nothing: while the model is missing or loading, keywords alone are used."""
        patience = patience or self._runtime.config[EmbeddingConfig].prompt_seconds
        return question_for(self.vectors.serving, text, patience)

    async def ask_patiently(self, text: str) -> Question:
        """For callers that want the best answer rather than the soonest."""
        await self.vectors.ready()
        return self.ask(text, _COMMAND_PATIENCE)

    async def search(
        self,
        question: Question,
        wanted: Filter,
        count: int,
        half_life_days: float = 0,
        patience: float | None = None,
    ) -> Results:
        return await search(
            self.store, question, self.vectors.serving, wanted, count, half_life_days, patience
        )

    def lift_tombstones(self, memory: Memory) -> None:
        """Of its present text only, and not for someone else's."""
        if self.tombstones and not memory.author:
            self.tombstones.lift(_marks(msgspec.structs.replace(memory, history=[]), sources=True))

    def is_forgotten(self, one: Memory | Revision, project: str) -> bool:
        by_source = any(source_mark(source) in self.tombstones for source in _sources_of(one))
        return by_source or self.tombstones.bars(one.text, project)

    def without_forgotten_history(self, memory: Memory) -> Memory:
        kept = [old for old in memory.history if not self.is_forgotten(old, memory.project)]
        return msgspec.structs.replace(memory, history=kept) if memory.history else memory

    async def _open(self) -> None:
        state, loop = self._runtime.state, asyncio.get_running_loop()
        marking = loop.call_later(_QUICK_TO_OPEN_SECONDS, launch.mark_upgrading, state)
        try:
            await self.store.open()
        except DAMAGED:
            await self.check_for_damage()
            await self.store.open()
        finally:
            marking.cancel()
            with suppress(OSError):
                state.upgrading.unlink()

    async def _set_aside_if_damaged(self) -> None:
        if damage := await self.store.writer.damage():
            kept = await self.store.set_aside()
            await self.vectors.choose_space()
            await self._runtime.jobs.add(REBUILD_JOB, 0, key="damage")
            self._runtime.problems.report(
                DAMAGE_PROBLEM,
                f"The memory database was damaged ({damage[:100]}) and is set aside as {kept}."
                " New turns go into a new one",
                f"{RESTORING}; `memory restore --salvage` takes what can still be read",
            )

    async def _gathered(self, project: Project) -> Project:
        """Brings over what was stored under the project's earlier keys."""
        for key in project.inner:
            await self._move_aliases(await self._projects.named(key))
        await self._move_aliases(project)
        return project

    async def _move_aliases(self, project: Project) -> None:
        for alias in project.aliases:
            if alias in self.store.sizes:
                move = self.store.write(
                    lambda writer, old=alias: writer.move_project(old, project.key),  # type: ignore[misc]
                    reshapes=True,
                )
                await asyncio.shield(move)


def required(runtime: Runtime) -> Memories:
    """For another feature's command."""
    if not is_running(runtime):
        raise UserError("this needs the memory feature; run `claude-hooks enable memory`")
    return runtime.service(Memories)


def is_running(runtime: Runtime) -> bool:
    return FeatureSet.of(runtime).is_running(MemoryConfig)


def _marks(memory: Memory, *, sources: bool) -> Iterator[str]:
    for one in memory.versions():
        yield from (text_mark(one.text), text_mark(one.text, memory.project))
        if sources:
            yield from map(source_mark, _sources_of(one))


def _sources_of(one: Memory | Revision) -> list[str]:
    return [*filter(None, [one.source]), *one.sources]


async def embed_job(runtime: Runtime, _: None) -> None:
    await runtime.service(Memories).vectors.work()
