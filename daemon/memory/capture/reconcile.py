"""Settling a new memory with the older ones: repeats merge, and a note supersedes a note.

Rules are settled with each other as they are made, in `memory/rules/store.py`.
"""

from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.kinds import is_rule_or_suggestion, statement_of
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.search.search import Question
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text import conflicts
from claude_hooks.daemon.memory.text.conflicts import Conflict
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.text import plain, prompt_and_result
from claude_hooks.providers.memory.vectors import Matrix

_COMPARED = 10


async def reconcile(runtime: Runtime, memory_id: str) -> None:
    for memory in await runtime.service(Memories).store.get([memory_id]):
        if not is_rule_or_suggestion(memory):
            await _merge_repeats(runtime, memory)


async def supersede(runtime: Runtime, memory: Memory) -> list[Memory]:
    """For a note. Moves the notes that it reverses into its history, and returns them."""
    statement = statement_of(memory)
    if not conflicts.may_reverse(statement):
        return []
    memories = runtime.service(Memories)
    found = [
        (older, conflict)
        for older in await _nearest_others(
            memories, memory, await memories.ask_patiently(statement)
        )
        if older.time < memory.time
        and older.kind not in ("fix", "gotcha")
        and not (older.type or is_rule_or_suggestion(older) or prompt_and_result(older.text))
        and (conflict := conflicts.between(statement, statement_of(older)))
    ]
    return [
        older
        for older, conflict in found
        if conflict is Conflict.REVERSES
        or (conflict, len(found)) == (Conflict.REVERSES_IF_ALONE, 1)
        if await memories.absorb(memory, older, "superseded")
    ]


async def _merge_repeats(runtime: Runtime, memory: Memory) -> None:
    threshold, memories = runtime.config[MemoryConfig].dedup_threshold, runtime.service(Memories)
    if (
        not threshold
        or not memory.source
        or (ours := await memories.vectors.embedded(memory)) is None
    ):
        return
    text = plain(memory.text)
    nearest = await _nearest_others(memories, memory, Question(text[:400], None, ours[0]))
    for other in (one for one in nearest if one.source and not is_rule_or_suggestion(one)):
        older, newer = sorted((memory, other), key=lambda one: one.time)
        if not conflicts.may_merge(text, plain(other.text)):
            continue
        if not conflicts.keeps_all_of(plain(newer.text), _outcome(older)):
            continue
        alike = _least_cosine(ours, await memories.vectors.embedded(other)) >= threshold
        if alike and await memories.absorb(newer, older, "merged"):
            log.info("store %s merged into %s", older.id, newer.id)


def _outcome(memory: Memory) -> str:
    return (prompt_and_result(memory.text) or ("", memory.text))[1]


async def _nearest_others(memories: Memories, memory: Memory, question: Question) -> list[Memory]:
    """The user's own, in its project. The scope is recall's, which has an index already."""
    scope = tuple(dict.fromkeys([memory.project, GLOBAL]))
    wanted = Filter(scope, without=frozenset([memory.id]))
    hits = (await memories.search(question, wanted, _COMPARED)).hits
    return [
        hit.memory
        for hit in hits
        if (hit.memory.project, hit.memory.author) == (memory.project, "")
    ]


def _least_cosine(ours: Matrix, theirs: Matrix | None) -> float:
    """Each passage must be near its counterpart."""
    if theirs is None or ours.shape != theirs.shape:
        return 0
    return float((ours * theirs).sum(axis=1).min())
