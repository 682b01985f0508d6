"""The job that distils one session."""

import asyncio
import re
import time

import msgspec

from claude_hooks.client.common.redact import MASK, shorten
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.learning.drain import DrainConfig, learnings, review
from claude_hooks.daemon.learning.drain.learnings import Distillate, Learning, SourcedLearning
from claude_hooks.daemon.memory.classifiers import kinds
from claude_hooks.daemon.memory.store.intake import redacted
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.models import ledger
from claude_hooks.daemon.models.chat import CapReachedError, Chat, ChatOptions
from claude_hooks.daemon.models.grounding import SourceText
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.signals import SessionSettled, TurnSettled
from claude_hooks.providers.chat import Message, Request
from claude_hooks.providers.database import Migration
from claude_hooks.providers.errors import RefusedError

DRAIN_JOB = "drain"

_MOST_TURNS = 200
_CHARS_PER_TOKEN = 3  # on the safe side, for code
_FEWEST_CHARS = 100
_DAY = 24 * 3600

MIGRATIONS = (
    Migration(
        "drain",
        """CREATE TABLE drained (session TEXT PRIMARY KEY, until REAL NOT NULL);
        CREATE TABLE review (id TEXT PRIMARY KEY, time REAL NOT NULL, finding BLOB NOT NULL)""",
    ),
)


async def after_turn(runtime: Runtime, signal: TurnSettled) -> None:
    """A killed session never says that it has ended."""
    session, minutes = signal.turn.session, runtime.config[DrainConfig].idle_minutes
    await runtime.jobs.add(DRAIN_JOB, session, key=session, delay=60 * minutes)


async def after_session(runtime: Runtime, signal: SessionSettled) -> None:
    await runtime.jobs.add(DRAIN_JOB, signal.session, key=signal.session)


async def drain(runtime: Runtime, session: str) -> None:
    """Raises if the model fails or its answer is unusable, so that the job is tried again."""
    config, query = runtime.config[DrainConfig], runtime.database.query
    ((until,),) = await query("SELECT total(until) FROM drained WHERE session = ?", session)
    turns = await _stored_turns(runtime, session, until)
    if not await _is_promising(runtime, turns):
        return
    calls = await ledger.totals(runtime.database, "feature", ledger.midnight())
    try:
        if sum(row["calls"] for row in calls if row["feature"] == "drain") >= config.calls_a_day:
            raise CapReachedError("drain.calls_a_day is used up")
        found = await _distil(runtime, config, turns)
    except CapReachedError:
        await runtime.jobs.add(
            DRAIN_JOB, session, key=session, delay=ledger.midnight() + _DAY - time.time()
        )
        return
    sources = [turn.source for turn in turns]
    async with runtime.service(Erasures).lock:
        if not {*sources} <= {one.source for one in await _stored_turns(runtime, session, until)}:
            raise RefusedError("part of the session was forgotten meanwhile")
        for learning, doubt in found:
            finding = SourcedLearning(learning, turns[-1].project, session, sources, doubt)
            sure = learning.confidence >= config.min_confidence and not doubt
            await (learnings.store if sure else review.hold)(runtime, finding)
    await query("INSERT OR REPLACE INTO drained VALUES (?, ?)", session, turns[-1].time)
    await query("DELETE FROM drained WHERE until < ?", time.time() - 60 * _DAY)


async def _stored_turns(runtime: Runtime, session: str, after: float) -> list[Turn]:
    turns = await TurnLog(runtime.database).latest(session, _MOST_TURNS)
    return [one for one in reversed(turns) if one.memory and one.time > after]


async def _is_promising(runtime: Runtime, turns: list[Turn]) -> bool:
    """The free check: something went wrong, was decided or was corrected, and was talked about."""
    ids = [turn.memory for turn in turns if turn.memory]
    stored = await runtime.service(Memories).store.heirs(ids)
    eventful = any(turn.errors or turn.refusals or kinds.rules_in(turn.own_words) for turn in turns)
    eventful = eventful or any(memory.kind != "general" for memory in stored)
    return (
        eventful
        and sum(len(text) for t in turns for text in t.prompts + t.replies) >= _FEWEST_CHARS
    )


async def _distil(
    runtime: Runtime, config: DrainConfig, turns: list[Turn]
) -> list[tuple[Learning, str]]:
    """Each with any reason to doubt it."""
    room = config.input_tokens * _CHARS_PER_TOKEN - len(learnings.INSTRUCTIONS)
    memories = await runtime.service(Memories).store.heirs([turn.memory or "" for turn in turns])
    share = max(room // max(len(memories), 1), 300)
    record = shorten("\n\n---\n\n".join(shorten(one.text, share) for one in memories), room)
    request = Request(
        [Message("user", record)], learnings.INSTRUCTIONS, max_tokens=config.output_tokens
    )
    chat_options = ChatOptions(
        "drain", background=True, models=[config.model] if config.model else [], retries=0
    )
    try:
        async with asyncio.timeout(config.seconds):
            reply = await runtime.service(Chat).ask(request, chat_options, Distillate)
    except TimeoutError:
        raise RefusedError(f"the model took over drain.seconds ({config.seconds:g})") from None
    fields = redacted(msgspec.to_builtins(reply.value.learnings[: learnings.MOST]))
    source = await asyncio.to_thread(SourceText, re.sub(r"(?m)^## \w+$", "", record))
    return [
        (
            learnings.without_invented_names(msgspec.convert(one, Learning), source),
            source.doubt(one["text"]),
        )
        for one in fields
        if one["text"].replace(MASK, "").strip()
    ]
