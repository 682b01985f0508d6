"""From a question to the memories that are injected, for prompts, subagents and errors alike."""

import time
from collections.abc import Awaitable, Callable, Container

from msgspec import Struct, field

from ....client.redact import redact_within
from ...claude.events import Event
from ...core.config import Context
from ...core.feature import Call
from ...core.log import log
from ...core.merge import Reply, Section
from ...core.runtime import Runtime
from ...services.backends.fanout import Fanout
from ...services.memory import gate, presentation
from ...services.memory.config import MemoryConfig
from ...services.memory.memories import Memories
from ...services.memory.recipient import Recipient
from ...services.memory.search import Hit, Question, Results
from ...services.memory.staleness import Staleness
from . import ordering, traces
from .traces import Candidate, Trace, Traces

_CANDIDATES = 12
_FINISHING_SECONDS = 0.2  # of the hook's time, kept for what follows the search

Judge = Callable[[Results, float], dict[str, str]]
"""Takes the evidence needed. Gives, by id, the reason against each hit that must stay out."""


def by_evidence(results: Results, needed: float) -> dict[str, str]:
    if not gate.has_subject(results):
        return {hit.memory.id: "the prompt names no subject" for hit in results.hits}
    weak = (hit for hit in results.hits if gate.evidence(hit, results) < needed)
    return {hit.memory.id: "too little evidence" for hit in weak}


class Occasion(Struct, frozen=True):
    name: str
    prompt: str
    heading: str = presentation.RECALLED
    judge: Judge = by_evidence
    most: int = 5
    widen: Callable[[Question, Results], Awaitable[Question | None]] | None = None
    began: float = field(default_factory=time.perf_counter)


def ask(runtime: Runtime, event: Event, text: str) -> Question:
    """Text that will leave this process loses its secrets first."""
    memories = runtime.service(Memories)
    model = memories.vectors.serving
    if runtime.service(Fanout).searched() or (model and not model.in_process):
        text = redact_within(text, traces.PROMPT_CHARS, remember=True)
    return memories.ask(text)


async def offer(
    runtime: Runtime, call: Call[Event], question: Question, occasion: Occasion
) -> Reply:
    config, fanout = runtime.config[MemoryConfig], runtime.service(Fanout)
    recipient = await Recipient.of(runtime, call)

    async def search(asked: Question) -> Results:
        until = call.deadline - _FINISHING_SECONDS
        return await fanout.search(
            asked, recipient.wanted, _CANDIDATES, config.half_life_days, until
        )

    results = await search(question)
    if wider := await occasion.widen(question, results) if occasion.widen else None:
        results = await search(wider)
    needed = gate.bar(results, config.caution)
    dropped = occasion.judge(results, needed)
    dropped |= {h.memory.id: "only a name" for h in results.hits if h.memory.type == "entity"}
    fitting = [hit for hit in results.hits if hit.memory.id not in dropped]
    stale = await runtime.service(Staleness).of(
        [hit.memory for hit in fitting], recipient.project, call.env
    )
    most = min(config.recall_k, occasion.most)
    best = fanout.within_limits(ordering.stale_lower(fitting, stale))[:most]
    # One that was given earlier keeps its place, or asking again would bring ever worse ones.
    best = fanout.within_limits(ordering.newer_rivals_first(best, results.hits))[:most]
    dropped |= {h.memory.id: "already in the session" for h in best if recipient.holds(h.memory)}
    chosen = [hit for hit in best if not recipient.holds(hit.memory)]

    heading, room = presentation.layout(
        occasion.heading, len(chosen), runtime.config[Context].prompt_chars, config.progressive
    )
    items = [
        presentation.item(h.memory, room, results.term_weights, h.passage, stale.get(h.memory.id))
        for h in chosen
    ]
    for at in reversed(ordering.repeats(chosen, [one.text for one in items])):
        dropped[chosen.pop(at).memory.id] = "an earlier one says the same"
        del items[at]
    trace = _trace(call, occasion, recipient, results, needed, chosen, dropped, stale)
    trace.hyde = wider is not None
    return traced_reply(runtime, presentation.section(heading, items), trace, rivals=dropped)


def traced_reply(
    runtime: Runtime, section: Section, trace: Trace, rivals: Container[str] = ()
) -> Reply:
    """The trace's first candidates are the section's items. Delivery completes it."""
    chosen = list(zip(trace.candidates, section.items, strict=False))
    runtime.service(Traces).add(trace)
    log.info(
        "recall %s session=%.8s project=%s %.1f ms",
        ",".join(candidate.id for candidate, _ in chosen) or "nothing",
        trace.session,
        trace.project,
        trace.milliseconds,
    )

    async def on_delivered(keys: set[str]) -> None:
        given = []
        for candidate, item in chosen:
            fitted = item.key in keys
            rival = " as the newer of two that may disagree" if candidate.id in rivals else ""
            candidate.verdict = traces.KEPT + rival if fitted else "no room in the context budget"
            candidate.tokens = traces.estimated_tokens(item.text) * fitted
            given += [candidate.id] * fitted
        frame = traces.estimated_tokens(section.opening + section.closing) if given else 0
        trace.tokens = frame + sum(candidate.tokens for candidate in trace.candidates)
        await runtime.service(Memories).note_use(given)

    return Reply([section], on_delivered=on_delivered if chosen else None)


def _trace(
    call: Call[Event],
    occasion: Occasion,
    recipient: Recipient,
    results: Results,
    needed: float,
    chosen: list[Hit],
    dropped: dict[str, str],
    stale: dict[str, str],
) -> Trace:
    """The chosen come first, in their order."""
    verdicts = dropped | {hit.memory.id: traces.UNCONFIRMED for hit in chosen}
    hits = {hit.memory.id: hit for hit in (*chosen, *results.hits)}
    return Trace(
        occasion=occasion.name,
        session=call.event.session_id,
        agent=call.event.agent_id,
        project=recipient.project.key,
        prompt=occasion.prompt[: traces.PROMPT_CHARS],
        evidence_needed=round(needed, 3),
        candidates=[
            Candidate(
                id=one,
                score=round(hit.score, 3),
                cosine=hit.cosine and round(hit.cosine, 3),
                keywords=round(hit.coverage, 3),
                evidence=round(gate.evidence(hit, results), 3),
                verdict=verdicts.get(one, "better ones filled the places"),
                stale=stale.get(one),
                backends=hit.backends,
            )
            for one, hit in hits.items()
        ],
        milliseconds=round(1000 * (time.perf_counter() - occasion.began), 1),
    )
