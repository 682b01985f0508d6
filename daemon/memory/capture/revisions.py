"""Linking a task to the earlier ones that it seems to overturn, which then never come alone."""

import math
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.kinds import is_rule_or_suggestion
from claude_hooks.daemon.memory.classifiers.weights import Heads, Weights
from claude_hooks.daemon.memory.search.search import Hit, Question, Results
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.query import MAX_TOKENS, clipped, for_embedding
from claude_hooks.daemon.models.embedding.service import Embedding
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.sqlite import SqliteStore
from claude_hooks.providers.memory.text import FOLLOW_UP, plain, sections_of
from claude_hooks.providers.memory.vectors import Matrix

REVISIONS_JOB = "revisions"
COMPARED = 6
_COMPARED_IN_HINDSIGHT = 40  # later tasks take some of the places
_JUST_BEFORE, _STEPS_BEFORE = 2, 50  # a search adds the three newest, and the task was one of them
_MAIN_FILES = 4  # the edited ones come first
_UNLINKED_SINCE = "unlinked-since"  # a setting of the store


class Signs(NamedTuple):
    """The log-odds that a task reverses something."""

    asked: float
    reported: float


async def link_to_overturned(
    runtime: Runtime, memory_id: str, *, in_hindsight: bool = False
) -> None:
    """`in_hindsight` is for a task whose successors are stored already."""
    memories, heads = runtime.service(Memories), runtime.service(Weights).head
    for memory in await memories.store.get([memory_id]):
        try:
            vectors = await runtime.service(Embedding).builtin_vectors(ends_of(memory), MAX_TOKENS)
            matrix = await memories.vectors.embedded(memory)
        except UnavailableError:
            matrix = None
        if matrix is None:
            return await _leave_for_later(memories.store, memory)
        # The scope is recall's, since any other would need an index of its own.
        wanted = Filter(
            tuple(dict.fromkeys([memory.project, GLOBAL])), without=frozenset([memory.id])
        )
        question = question_for(memory, matrix)
        if in_hindsight:
            results = await _as_found_then(runtime, memory, question, wanted)
        else:
            results = await memories.search(question, wanted, COMPARED)
        head = heads("revises")
        revised = [
            hit.memory.id
            for hit, features in candidates_in(results, memory, signs_of_reversal(vectors, heads))
            if head.judge(features) >= head.thresholds["revises"]
        ]
        if revised != memory.revises:
            await memories.change(memory.id, partial(replace, revises=revised))


async def _as_found_then(
    runtime: Runtime, memory: Memory, question: Question, wanted: Filter
) -> Results:
    """A search at its time would have given the best earlier tasks, and those just before it."""
    memories, then = runtime.service(Memories), memory.time.timestamp()
    results = await memories.search(question, wanted, _COMPARED_IN_HINDSIGHT)
    earlier = {hit.memory.id: hit for hit in results.hits if hit.memory.time <= memory.time}
    ids = await TurnLog(runtime.database).memories_before(memory.project, then, _STEPS_BEFORE)
    tasks = await memories.store.get([one for one in ids if one != memory.id])
    chosen = list(earlier)[:COMPARED]
    for task in [one for one in tasks if one.time <= memory.time][:_JUST_BEFORE]:
        if task.id not in earlier:
            narrower = replace(wanted, session=task.session, since=task.time.timestamp() - 1)
            found = await memories.search(question, narrower, _COMPARED_IN_HINDSIGHT)
            earlier |= {hit.memory.id: hit for hit in found.hits if hit.memory.id == task.id}
        chosen.append(task.id)
    return replace(results, hits=[hit for one, hit in earlier.items() if one in chosen])


async def _leave_for_later(store: SqliteStore, memory: Memory) -> None:
    """One time is noted, rather than a job for each task that would try again and again."""
    since = await store.setting(_UNLINKED_SINCE) or math.inf
    await store.set_setting(_UNLINKED_SINCE, min(float(since), memory.time.timestamp()))


async def link_those_left(runtime: Runtime) -> None:
    """The tasks that were stored while there was no model."""
    memories = runtime.service(Memories)
    model, since = memories.vectors.serving, await memories.store.setting(_UNLINKED_SINCE)
    if not since or not model or model.is_down:
        return
    await memories.store.set_setting(_UNLINKED_SINCE, None)
    async for page in memories.store.pages(Filter(since=float(since))):
        for task in (one for one in page.values() if one.source in one.sources and not one.author):
            await runtime.jobs.add(REVISIONS_JOB, task.id, key=task.id)


def ends_of(memory: Memory) -> list[str]:
    """Its first request and its conclusion, as they are embedded."""
    if (sections := sections_of(memory.text)) is None:
        return ["", ""]
    # After a step that did not hold, the conclusion takes back that step and no other task.
    result = next((step.outcome for step in sections.steps if not step.held), sections.result)
    ends = sections.prompt.partition(f"\n\n{FOLLOW_UP}")[0], result
    return [for_embedding(clipped(text)) for text in ends]


def signs_of_reversal(ends: Matrix, heads: Heads) -> Signs:
    return Signs(
        float(heads("reversal").log_odds(ends[0])), float(heads("retraction").log_odds(ends[1]))
    )


def question_for(memory: Memory, matrix: Matrix) -> Question:
    """It comes from no session, so that its own session's earlier tasks have an age too."""
    return Question(clipped(plain(memory.text)), None, matrix.mean(axis=0), session="")


def candidates_in(
    results: Results, memory: Memory, signs: Signs
) -> list[tuple[Hit, dict[str, float]]]:
    """The earlier memories among the hits, with their features."""
    earlier = [
        hit
        for hit in results.hits
        if hit.memory.time <= memory.time and hit.memory.project == memory.project
        if not (is_rule_or_suggestion(hit.memory) or "subagent" in hit.memory.tags)
    ]
    previous = max(earlier, key=lambda hit: hit.memory.time, default=None)
    best, files = max((hit.match for hit in earlier), default=0), set(memory.files[:_MAIN_FILES])
    is_reversal = 1 / (1 + math.exp(-signs.asked - signs.reported))
    judged = []
    for hit in earlier:
        if (
            not hit.surroundings
            or hit.surroundings.whole is None
            or hit.surroundings.distinct is None
        ):
            continue
        theirs = set(hit.memory.files[:_MAIN_FILES])
        same_files = len(files & theirs) / max(len(files | theirs), 1)
        features = {
            "whole": hit.surroundings.whole,
            "distinct": hit.surroundings.distinct,
            "behind the best": min(best - hit.match, 3),
            "same files": same_files,
            "other files only": bool(files and theirs and not files & theirs),
            "is the one before": hit is previous,
            "chore": hit.memory.chore,
            "reversal": signs.asked,
            "retraction": signs.reported,
            "is a reversal, in the same files": is_reversal * same_files,
            "is a reversal, in other files": is_reversal
            * bool(files and theirs and not same_files),
            "is a reversal, times distinct": is_reversal * hit.surroundings.distinct,
            "is a reversal, of the best": is_reversal * (hit.match == best),
            "is a reversal, of the one before": is_reversal * (hit is previous),
        }
        judged.append((hit, features))
    return judged
