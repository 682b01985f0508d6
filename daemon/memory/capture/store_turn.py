"""Storing each turn in the memory of its task, and taking it back."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.capture import placement, task_text
from claude_hooks.daemon.memory.capture.imported_turns import ImportedTurns
from claude_hooks.daemon.memory.capture.revisions import REVISIONS_JOB
from claude_hooks.daemon.memory.classifiers import kinds
from claude_hooks.daemon.memory.classifiers.weights import Weights
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.files.staleness import footing
from claude_hooks.daemon.memory.rules import echoes
from claude_hooks.daemon.memory.rules import from_turns as rules
from claude_hooks.daemon.memory.search.search import Question
from claude_hooks.daemon.memory.store.memories import RECONCILE_JOB, TURNS_KEPT_UNTIL, Memories
from claude_hooks.daemon.memory.text.conflicts import only_retells
from claude_hooks.daemon.memory.text.file_names import files_of
from claude_hooks.daemon.memory.text.presentation import given_key, own_key
from claude_hooks.daemon.memory.text.query import MAX_TOKENS, clipped
from claude_hooks.daemon.models.embedding.service import Embedding
from claude_hooks.daemon.turns.forgetting.erasure import erase_derived
from claude_hooks.daemon.turns.forgetting.selection import Selection, any_turn_of
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.turns.record import Step, Turn
from claude_hooks.daemon.turns.recorder import Outcome
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory import anchors
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.tombstones import Tombstones
from claude_hooks.providers.memory.writer import Stored, Writer

SUBAGENT_TAG = "subagent"
_SOURCES_COMPARED = 3


class MemoryKeeper:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._memories = runtime.service(Memories)
        self._log = TurnLog(runtime.database)

    @property
    def tombstones(self) -> Tombstones:
        return self._memories.tombstones

    async def keep(self, turn: Turn, *, imported: bool) -> Outcome:
        if not imported:
            await rules.take_from(self._runtime, [turn], imported=False)
        elif not turn.agent:
            await self._runtime.service(ImportedTurns).add(turn)
        holder = None if turn.frozen else await self._task_holding(turn)
        if holder and not turn.step:  # its record was lost, or its memory came from an export
            turn.memory, turn.step = holder.id, Step(task=holder.sources[0].partition("/")[2])
        if not turn.frozen:
            earlier = await self._task_before(turn)
            turn.step = await step_of(self._runtime, turn, earlier, in_bulk=imported)
        if not (turn.step or turn.memory):
            if not imported:
                log.info("skip session=%.8s: a chore", turn.session)
            return "chore"
        task = await self._task_with(turn)
        if holder and not _is_whole(task, holder):
            return "known"
        memory = await memory_of(self._runtime, task)
        if turn.was_seen_by_a_hook and not imported:  # else its files may be long past what it saw
            edited = [path for one in task for path in one.edited]
            files = files_of(edited, turn.folder) or memory.files
            memory.commit, memory.sketches = await footing(self._runtime, turn.folder, files, {})
        if turn.memory or len(task) > 1:
            await self._make_way(turn, memory)
        # Only what is said now, or has grown, may replace a stored text or lift a tombstone.
        is_update = turn.was_seen_by_a_hook or turn.memory is not None or len(task) > 1
        (stored,) = await self._memories.put([(memory, None)], update=is_update)
        await self._memories.store.set_setting(TURNS_KEPT_UNTIL, str(turn.settled))
        await self._follow_up(turn, stored, imported)
        has_joined = stored.outcome == "updated" and len(task) > 1 and not turn.memory
        turn.memory = stored.id or turn.memory
        if stored.outcome == "forgotten":
            turn.step = None
            return "left out"
        return "stored" if stored.outcome == "added" or has_joined else "known"

    async def is_pinned(self, turn: Turn) -> bool:
        return any(one.pinned for one in await self._made_from(turn))

    async def withdraw(self, turn: Turn) -> None:
        await rules.withdraw(self._runtime, turn)
        store, is_private = self._memories.store, turn.left_out not in ("", "rewound")
        # First, since taking a memory back restores what it had merged with.
        former = await self._in_histories(turn) if is_private else []
        if former:
            await self._memories.erase(former)
        if made := await self._made_from(turn):
            await store.write(partial(_take_back, made, is_private))
            await self._store_rest_of_task(turn, made, is_private)
            await self._memories.vectors.request()
        if (made or former) and is_private:
            await store.writer.scrub()
        names = [turn.source, any_turn_of(turn.session)] if is_private else [turn.source]
        await erase_derived(self._runtime, Selection(names=frozenset(names)))

    async def _task_before(self, turn: Turn) -> list[Turn]:
        """The steps that it follows, or may follow."""
        if turn.agent:
            return []
        if turn.step:
            task = await self._task_with(turn)
            return task[: task.index(turn)]
        last = await self._log.last_step_before(turn)
        if not (last and last.step) or last.project != turn.project or last.frozen:
            return []
        # One that came from an export or an older release keeps the memory that it has.
        if await self._memories.store.from_sources([turn.source]):
            return []
        task = await self._log.steps_of(turn.session, last.step.task)
        # Edited on another machine, or before the log was lost: its text is the user's now.
        edited = [anchors.edited_source(one.source) for one in task[:1]]
        if await self._memories.store.anchored(edited, None):
            return []
        holder = await self._task_holding(last)
        return task if not holder or _is_whole(task, holder) else []

    async def _task_holding(self, turn: Turn) -> Memory | None:
        found = await self._memories.store.anchored([anchors.derived_from(turn.source)], None)
        tasks = (one for one in found if one.source in one.sources and len(one.sources) > 1)
        return next((one for one in tasks if turn.source in one.sources), None)

    async def _task_with(self, turn: Turn) -> list[Turn]:
        logged = await self._log.steps_of(turn.session, turn.step.task) if turn.step else []
        if turn.key not in (one.key for one in logged):
            return [*logged, turn]
        return [turn if one.key == turn.key else one for one in logged]

    async def _made_from(self, turn: Turn) -> list[Memory]:
        store = self._memories.store
        made = await store.from_sources([turn.source])
        made += await store.anchored([anchors.derived_from(turn.source)], None)
        return list({one.id: one for one in made if not kinds.is_rule_or_suggestion(one)}.values())

    async def _in_histories(self, turn: Turn) -> list[str]:
        """The ids of the texts that hold it, and that other memories have taken the place of."""
        heirs = await self._memories.store.anchored([anchors.former_source(turn.source)], None)
        history = (old for heir in heirs for old in heir.history)
        return [old.id for old in history if turn.source in (old.source, *old.sources)]

    async def _make_way(self, turn: Turn, new: Memory) -> None:
        """As it grew, its work may have moved to another project."""
        store = self._memories.store
        for old in await store.from_sources(new.sources):
            if old.source != new.source:  # its first turn was rewound, and has come back
                await store.write(partial(_take_back, [old], False))
                continue
            new.revises = old.revises
            if not new.sketches:
                new.commit, new.sketches = old.commit, old.sketches
            if old.project != new.project:
                await store.write(partial(_move, old, new.project))
                await erase_derived(self._runtime, Selection(names=frozenset([turn.source])))

    async def _store_rest_of_task(self, turn: Turn, made: list[Memory], is_private: bool) -> None:
        steps = await self._log.steps_of(turn.session, turn.step.task) if turn.step else []
        if not (rest := [one for one in steps if one.key != turn.key]):
            return
        memory = await memory_of(self._runtime, rest)
        for old in (one for one in made if one.id == turn.memory):
            memory.tags, memory.pinned, memory.mark = old.tags, old.pinned, old.mark
            memory.commit, memory.sketches, memory.revises = old.commit, old.sketches, old.revises
            # Other machines erase a private text by its id, so that id cannot live on.
            memory.id = "" if is_private else old.id
        (stored,) = await self._memories.put([(memory, None)])
        await self._runtime.seen.add(turn.session, "", [own_key(stored.id)])
        for one in (one for one in rest if stored.id and one.memory != stored.id):
            await self._log.save(replace(one, memory=stored.id))
        if stored.id:  # the step that went may have been what overturned another task
            await self._runtime.jobs.add(REVISIONS_JOB, stored.id, key=stored.id)

    async def _follow_up(self, turn: Turn, stored: Stored, imported: bool) -> None:
        runtime = self._runtime
        if not stored.id:
            return
        if not imported and (stored.outcome != "known" or stored.id != turn.memory):
            await runtime.seen.add(turn.session, "", [own_key(stored.id)])
            log.info("store %s %s session=%.8s project=%s", *stored, turn.session, turn.project)
        if turn.step and turn.step.overturns and stored.outcome == "updated":
            await runtime.seen.drop([given_key(stored.id)])  # its holders hold what did not hold
        if imported:
            if stored.outcome in ("added", "updated"):
                await runtime.service(ImportedTurns).mark_as_new(turn)
        elif not (turn.agent or turn.open):
            for job in (RECONCILE_JOB, REVISIONS_JOB):
                await runtime.jobs.add(job, stored.id, key=stored.id)


async def step_of(
    runtime: Runtime, turn: Turn, earlier: Sequence[Turn], *, in_bulk: bool
) -> Step | None:
    """None for a chore. A live turn must not wait for a thread that a busy machine starves."""
    texts = placement.texts_to_embed(turn, earlier)
    try:
        matrix = await runtime.service(Embedding).builtin_vectors(
            texts, MAX_TOKENS, urgent=not in_bulk
        )
        vectors = dict(zip(texts, matrix, strict=True))
    except UnavailableError:
        vectors = {}
    heads = runtime.service(Weights).head
    if placement.only_asks_what_was(turn, vectors, heads) and await _retells_memory(runtime, turn):
        return None
    return placement.judge(turn, earlier, vectors, heads)


async def _retells_memory(runtime: Runtime, turn: Turn) -> bool:
    """Stored, the retelling would be recalled beside its source, and outlive a correction of it."""
    memories = runtime.service(Memories)
    project = (await memories.project_named(turn.project)).key
    question = Question(clipped(turn.outcome), None)
    wanted = Filter(tuple(dict.fromkeys([project, GLOBAL])))
    found = await memories.search(question, wanted, _SOURCES_COMPARED)
    asked = "\n".join(turn.prompts)
    return any(only_retells(hit.memory.text, asked, turn.outcome) for hit in found.hits)


async def memory_of(runtime: Runtime, task: Sequence[Turn]) -> Memory:
    first, last = task[0], task_text.concluding(task)
    kind = await kinds.kind_of(
        runtime,
        "" if first.agent else "\n".join(first.prompts),
        last.outcome,
        edited=any(turn.edited for turn in task),
        recovered=any(turn.recovered for turn in task),
    )
    memory = task_text.memory_of(task, runtime.config[MemoryConfig].summary_format, kind)
    memory.project = (await runtime.service(Memories).project_named(first.project)).key
    memory.tags = [SUBAGENT_TAG] if first.agent else []
    return await echoes.marked(runtime, memory)


def _is_whole(task: Sequence[Turn], memory: Memory) -> bool:
    """Else writing the memory again from the log would lose some of its steps."""
    return {turn.source for turn in task}.issuperset(memory.sources)


def _move(memory: Memory, project: str, writer: Writer) -> None:
    writer.remove(memory.id)
    writer.put(replace(memory, project=project), None, update=True)


def _take_back(memories: list[Memory], is_private: bool, writer: Writer) -> None:
    """What they had merged with or superseded stands again."""
    ids = [memory.id for memory in memories]
    if is_private:
        writer.erase(ids)
    for memory in memories:
        writer.remove(memory.id)
        for old in memory.history:
            if old.reason != "edited":
                writer.put(old.as_memory(memory.project), None, update=True)
