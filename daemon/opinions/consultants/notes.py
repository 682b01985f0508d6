"""Memory across consultations. What expires is distilled first."""

import time
from collections import Counter
from datetime import date

import msgspec

from claude_hooks.client.common.redact import redact, shorten
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.chat import Chat, ChatOptions
from claude_hooks.daemon.models.grounding import words_of
from claude_hooks.daemon.opinions.agent.archive import ConversationArchive
from claude_hooks.daemon.opinions.consultants import Namespace, prompts
from claude_hooks.daemon.opinions.consultants.run import Run
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.providers.chat import Message, Request
from claude_hooks.providers.memory.index.keywords import rarity

KIND, EXPIRY_JOB = "consultants' note", "consultants-expiry"

_DAYS: dict[Namespace, float] = {"research": 7, "answers": 30, "distilled": 365}
_NOTE_CHARS, _MOST_GIVEN, _DISTILLED_AT_ONCE = 2000, 3, 12


class ConsultationNote(msgspec.Struct):
    """A stored format."""

    id: str
    project: str
    sources: list[str]  # consultations
    namespace: Namespace
    text: str
    time: float
    expires: float
    distiller: list[str]  # models
    distilled_days: float


def consultation_name(consultation: str) -> str:
    return f"consultation:{consultation}"


async def about(run: Run) -> str:
    record = run.record
    if not record.settings.memory:
        return ""
    notes = [
        (one, words_of(one.text))
        for one in await run.runtime.service(ConversationArchive).all(KIND, ConsultationNote)
        if one.project == record.project
        and one.expires > time.time()
        and one.sources != [record.id]
    ]
    asked, holders = (
        words_of(run.turn.question),
        Counter(w for _, words in notes for w in words),
    )

    def weight(words: set[str]) -> float:
        return sum(rarity(holders[word], len(notes)) for word in words & asked)

    related = [one for one in notes if len(one[1] & asked) >= min(2, max(len(asked), 1))]
    best = sorted(related, key=lambda one: -weight(one[1]))[:_MOST_GIVEN]
    return "\n\n".join(f"({date.fromtimestamp(note.time)}) {note.text}" for note, _ in best)


async def keep(run: Run) -> None:
    record, turn, now = run.record, run.turn, time.time()
    days = _DAYS | record.settings.memory_days
    texts: dict[Namespace, str] = {"answers": turn.answer, "research": turn.findings}
    for namespace, text in texts.items() if record.settings.memory and not turn.claims else ():
        note = ConsultationNote(
            f"{record.id}/{len(record.turns)}/{namespace}",
            record.project,
            [record.id],
            namespace,
            f"On: {shorten(turn.question, 300)}\n{shorten(text, _NOTE_CHARS)}".replace("## ", ""),
            now,
            now + 86400 * days[namespace],
            record.cast["distiller"],
            days["distilled"],
        )
        await run.runtime.service(ConversationArchive).save(KIND, note.id, note.project, note)
        await schedule(run.runtime)


async def schedule(runtime: Runtime) -> None:
    if notes := await runtime.service(ConversationArchive).all(KIND, ConsultationNote):
        delay = min(one.expires for one in notes) - time.time()
        await runtime.jobs.add(EXPIRY_JOB, None, key="next", delay=max(delay, 0))


async def expire(runtime: Runtime, _: None) -> None:
    """If no model answers, the notes stay and the job is tried again."""
    archive = runtime.service(ConversationArchive)
    due = [one for one in await archive.all(KIND, ConsultationNote) if one.expires <= time.time()]
    batch = [one for one in due if one.project == due[0].project][:_DISTILLED_AT_ONCE]
    if fresh := [one for one in batch if one.namespace != "distilled"]:
        text, first = "\n\n".join(one.text for one in fresh), fresh[0]
        request = Request([Message("user", text)], prompts.system("distiller"), max_tokens=600)
        reply = await runtime.service(Chat).ask(
            request, ChatOptions("consultants", True, first.distiller)
        )
        note = msgspec.structs.replace(
            first,
            id=f"{first.id}/distilled",
            sources=sorted({source for one in fresh for source in one.sources}),
            namespace="distilled",
            text=redact(reply.answer.text),
            expires=time.time() + 86400 * first.distilled_days,
        )
        async with runtime.service(Erasures).lock:
            if not {one.id for one in fresh} <= {
                one.id for one in await archive.all(KIND, ConsultationNote)
            }:
                return await schedule(runtime)  # some were forgotten meanwhile
            await archive.save(KIND, note.id, note.project, note)
    for one in batch:
        await archive.remove(KIND, one.id)
    await schedule(runtime)
