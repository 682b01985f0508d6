"""Release 0.2.0 stored each turn alone, so a failed fix could be recalled without what followed.

Those memories keep their text. Each is linked, once, to the attempt that it overturned.
"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.segment import Segment, Utterance
from claude_hooks.daemon.memory.capture import placement
from claude_hooks.daemon.memory.classifiers.weights import Weights
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.query import MAX_TOKENS
from claude_hooks.daemon.models.embedding.service import Embedding
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.turns.record import Step, Turn
from claude_hooks.providers.database import Migration
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.text import prompt_and_result

JOB = "earlier-attempts"
MIGRATION = Migration(
    "earlier attempts",
    f"""INSERT INTO jobs (kind, key, payload, due)
    SELECT DISTINCT '{JOB}', session, CAST(json_quote(session) AS BLOB), 0 FROM turn_log""",
)
_RETRY_SECONDS = 3600


async def link_session(runtime: Runtime, session: str) -> None:
    memories = runtime.service(Memories)
    logged = [turn async for page in TurnLog(runtime.database).pages(session) for turn in page]
    logged.sort(key=lambda turn: turn.time)
    alone = [turn.memory for turn in logged if turn.memory and not turn.step]
    stored = {one.id: one for one in await memories.store.get(alone)}
    earlier: list[Turn] = []
    for turn in logged:
        memory = stored.get(turn.memory or "")
        if turn.left_out:  # a complaint after it is about that turn
            earlier = []
        if not memory or "subagent" in memory.tags or not (step := _as_step(memory)):
            continue
        await runtime.jobs.give_way()
        try:
            overturned = earlier and await _overturned_by(runtime, step, earlier)
        except UnavailableError:
            return await runtime.jobs.add(JOB, session, key=session, delay=_RETRY_SECONDS)
        if overturned and overturned not in memory.revises:
            await memories.change(
                memory.id, partial(replace, revises=[*memory.revises, overturned])
            )
        earlier = [*earlier[1 - placement.STEPS_TO_AN_ATTEMPT :], step]


def _as_step(memory: Memory) -> Turn | None:
    """From its memory, since that release kept a turn's record for only a month."""
    if not (said := prompt_and_result(memory.text)):
        return None
    utterances = [Utterance("prompt", "typed", said[0]), Utterance("reply", "model", said[1])]
    segment = Segment(id=memory.id, utterances=utterances, edited=memory.files)
    return Turn(session="", key=memory.id, segments=[segment], step=Step(task=""))


async def _overturned_by(runtime: Runtime, turn: Turn, earlier: Sequence[Turn]) -> str:
    """The prompt is judged first, since few prompts object and answers are slow to embed."""
    embed = partial(runtime.service(Embedding).builtin_vectors, max_tokens=MAX_TOKENS, urgent=False)
    heads = runtime.service(Weights).head
    (asked,) = await embed([placement.prompt_of(turn)])
    if all(heads(name).log_odds(asked) < 0 for name in ("complaint", "reversal")):
        return ""
    texts = placement.texts_to_embed(turn, earlier)
    vectors = dict(zip(texts, await embed(texts), strict=True))
    step = placement.judge(replace(turn, step=None), earlier, vectors, heads)
    return step.overturns if step else ""
