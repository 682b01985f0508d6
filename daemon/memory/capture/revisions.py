"""Linking a task to the earlier ones that it seems to overturn, which then never come alone."""

import math
from functools import partial

from msgspec.structs import replace

from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.services.embedding.service import Embedding
from claude_hooks.daemon.services.memory.kinds import is_rule_or_suggestion
from claude_hooks.daemon.services.memory.memories import Memories
from claude_hooks.daemon.services.memory.query import MAX_TOKENS, clipped, for_embedding
from claude_hooks.daemon.services.memory.search import Hit, Question, Results
from claude_hooks.daemon.services.memory.weights import Weights
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.text import FOLLOW_UP, plain, prompt_and_result
from claude_hooks.providers.memory.vectors import Matrix

REVISIONS_JOB = "revisions"
COMPARED = 6
_MAIN_FILES = 4  # the edited ones come first


async def link_to_overturned(runtime: Runtime, memory_id: str) -> None:
    memories, heads = runtime.service(Memories), runtime.service(Weights).head
    for memory in await memories.store.get([memory_id]):
        if (matrix := await memories.vectors.embedded(memory)) is None:
            return
        try:
            (opening,) = await runtime.service(Embedding).builtin_vectors(
                [opening_of(memory)], MAX_TOKENS
            )
        except UnavailableError:
            return
        # The scope is recall's, since any other would need an index of its own.
        wanted = Filter(
            tuple(dict.fromkeys([memory.project, GLOBAL])), without=frozenset([memory.id])
        )
        results = await memories.search(question_for(memory, matrix), wanted, COMPARED)
        reversal, head = float(heads("reversal").log_odds(opening)), heads("revises")
        revised = [
            hit.memory.id
            for hit, features in candidates_in(results, memory, reversal)
            if head.judge(features) >= head.thresholds["revises"]
        ]
        if revised != memory.revises:
            await memories.change(memory.id, partial(replace, revises=revised))


def opening_of(memory: Memory) -> str:
    prompt, _ = prompt_and_result(memory.text) or ("", "")
    return for_embedding(clipped(prompt.partition(f"\n\n{FOLLOW_UP}")[0]))


def question_for(memory: Memory, matrix: Matrix) -> Question:
    """It comes from no session, so that its own session's earlier tasks have an age too."""
    return Question(clipped(plain(memory.text)), None, matrix.mean(axis=0), session="")


def candidates_in(
    results: Results, memory: Memory, reversal: float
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
    is_reversal = 1 / (1 + math.exp(-reversal))
    judged = []
    for hit in earlier:
        if not hit.setting or hit.setting.whole is None or hit.setting.distinct is None:
            continue
        theirs = set(hit.memory.files[:_MAIN_FILES])
        features = {
            "whole": hit.setting.whole,
            "distinct": hit.setting.distinct,
            "behind the best": min(best - hit.match, 3),
            "same files": len(files & theirs) / max(len(files | theirs), 1),
            "other files only": bool(files and theirs and not files & theirs),
            "is the one before": hit is previous,
            "chore": hit.memory.chore,
            "reversal": reversal,
            "is a reversal, of the best": is_reversal * (hit.match == best),
            "is a reversal, of the one before": is_reversal * (hit is previous),
        }
        judged.append((hit, features))
    return judged
