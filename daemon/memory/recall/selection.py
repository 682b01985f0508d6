"""From a prompt or a subagent's task to the memories that it is given."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.config import Context
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.merge import Reply, Section
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.memory.backends.fanout import Fanout
from claude_hooks.daemon.memory.classifiers.weights import Weights
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.files.staleness import Staleness
from claude_hooks.daemon.memory.recall import chances, ordering
from claude_hooks.daemon.memory.recall.choice import (
    Choice,
    Judged,
    choose,
    judge,
    likely_ones,
    notes_on_revised,
)
from claude_hooks.daemon.memory.recall.traces import SUBJECT_CHARS, Candidate, Search
from claude_hooks.daemon.memory.rules.echoes import notes_on_ended
from claude_hooks.daemon.memory.search.search import Question, Results
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.recipient import Recipient
from claude_hooks.daemon.memory.text import presentation
from claude_hooks.daemon.memory.text.query import MAX_TOKENS, clipped, for_embedding
from claude_hooks.daemon.models.embedding.service import Embedding

_FINISHING_SECONDS = 0.2  # of the hook's time, kept for what follows the search
_INTENT_SECONDS = 0.15  # it takes longer only while the built-in model loads


class Occasion(Struct, frozen=True):
    prompt: str
    turns_before: Awaitable[int] | None = None
    widen: Callable[[Question, Results], Awaitable[Question | None]] | None = None
    began: float = field(default_factory=time.perf_counter)


async def offer(runtime: Runtime, call: Call[Event], occasion: Occasion) -> Reply:
    config, fanout = runtime.config[MemoryConfig], runtime.service(Fanout)
    question = replace(_ask(runtime, occasion.prompt), session=call.event.session_id)
    recipient = await Recipient.of(runtime, call)

    async def search(asked: Question) -> Results:
        until = call.deadline - _FINISHING_SECONDS
        return await fanout.search(
            asked, recipient.wanted, chances.CANDIDATES, config.half_life_days, until
        )

    results = await search(question)
    if wider := await occasion.widen(question, results) if occasion.widen else None:
        results = await search(wider)
    turns_before = await occasion.turns_before if occasion.turns_before else 0
    situation = chances.Situation(turns_before, await _intents_of(runtime, occasion))
    judged = judge(results, situation, runtime.service(Weights).head, config.caution)
    choice, stale = await _choose(runtime, call, recipient, results, judged)

    in_full = set() if config.progressive else choice.sure
    heading, room = presentation.layout(
        presentation.RECALLED,
        len(choice.given),
        runtime.config[Context].prompt_chars,
        not in_full,
    )
    passages = {hit.memory.id: hit.passage for hit in results.hits}
    items = [
        presentation.titled_item(
            memory,
            room if memory.id in in_full else min(room, presentation.POINTER_CHARS),
            results.term_weights,
            passages.get(memory.id, 0),
            stale.get(memory.id),
        )
        for memory in choice.given
    ]
    for at in reversed(ordering.repeats(choice.given, [one.text for one in items])):
        choice.dropped[choice.given.pop(at).id] = "an earlier one says the same"
        del items[at]
    searched = _searched(occasion, _candidates(judged, choice, stale))
    searched.hyde = wider is not None
    searched.evidence_needed = round(judged[0].needed, 3) if judged else None
    return traced_reply(runtime, call, presentation.section(heading, items), searched)


def pass_over(call: Call[Event], occasion: Occasion, reason: str) -> None:
    """So that `why` can say that nothing was searched for."""
    call.shared[Search] = replace(_searched(occasion, []), passed_over=reason)


def traced_reply(runtime: Runtime, call: Call[Event], section: Section, search: Search) -> Reply:
    call.shared[Search] = search
    log.info(
        "recall %s session=%.8s %.1f ms",
        ",".join(item.memory for item in section.items) or "nothing",
        call.event.session_id,
        search.milliseconds,
    )

    async def on_delivered(keys: set[str]) -> None:
        given = [item.memory for item in section.items if item.memory and item.key in keys]
        await runtime.service(Memories).note_use(given)

    return Reply([section], on_delivered=on_delivered if section.items else None)


def _ask(runtime: Runtime, text: str) -> Question:
    """Text that will leave this process loses its secrets first."""
    memories = runtime.service(Memories)
    model = memories.vectors.serving
    if runtime.service(Fanout).searched() or (model and not model.in_process):
        text = redact_within(text, SUBJECT_CHARS, remember=True)
    return memories.ask(text)


async def _intents_of(runtime: Runtime, occasion: Occasion) -> dict[str, float]:
    """Where the built-in model searches too, it still has this vector."""
    vector, text = None, for_embedding(clipped(occasion.prompt))
    with suppress(UnavailableError, TimeoutError):
        if runtime.service(Memories).vectors.serving:
            async with asyncio.timeout(_INTENT_SECONDS):
                (vector,) = await runtime.service(Embedding).builtin_vectors([text], MAX_TOKENS)
    return chances.intents_of(vector, runtime.service(Weights).head)


async def _choose(
    runtime: Runtime,
    call: Call[Event],
    recipient: Recipient,
    results: Results,
    judged: list[Judged],
) -> tuple[Choice, dict[str, str]]:
    """And why some may be stale."""
    store, fanout = runtime.service(Memories).store, runtime.service(Fanout)
    most, likely = runtime.config[MemoryConfig].recall_k, likely_ones(judged)
    stale = await runtime.service(Staleness).of(
        [hit.memory for hit in likely], recipient.project, call.env
    )
    # One that was given earlier keeps its place, or asking again would bring ever worse ones.
    best = fanout.within_limits(ordering.stale_lower(likely, stale))[:most]
    with_rivals = fanout.within_limits(ordering.newer_rivals_first(best, results.hits))
    memories = [hit.memory for hit in with_rivals]
    revisers = await store.revisers([memory.id for memory in memories], recipient.wanted.projects)
    chosen = choose(judged, memories, revisers, recipient.holds)
    stale |= notes_on_revised(revisers)
    return chosen, stale | await notes_on_ended(runtime, chosen.given)


def _searched(occasion: Occasion, candidates: list[Candidate]) -> Search:
    return Search(
        subject=occasion.prompt[:SUBJECT_CHARS],
        candidates=candidates,
        milliseconds=round(1000 * (time.perf_counter() - occasion.began), 1),
    )


def _candidates(judged: list[Judged], choice: Choice, stale: dict[str, str]) -> list[Candidate]:
    """The chosen come first, in their order."""
    candidates = {one.id: Candidate(one.id) for one in choice.given}
    for one in judged:
        hit, memory_id = one.hit, one.hit.memory.id
        passed = choice.dropped.get(memory_id, "better ones filled the places")
        candidates[memory_id] = Candidate(
            id=memory_id,
            verdict="" if memory_id in candidates else passed,
            score=round(max(hit.score, -1), 3),  # it has no floor where nothing matches
            cosine=hit.cosine and round(hit.cosine, 3),
            keywords=round(hit.coverage, 3),
            evidence=round(one.chance, 3),
            stale=stale.get(memory_id),
            backends=hit.backends,
        )
    for memory_id in choice.brought_along & candidates.keys():
        candidates[memory_id].is_rival = True
    return list(candidates.values())
