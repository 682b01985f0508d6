"""Recall on each prompt."""

import re
from functools import partial

from msgspec.structs import replace

from ....providers.lazy_regex import lazy_regex
from ...claude.events import UserPromptSubmit
from ...claude.prompts import is_machine_prompt, typed_text, without_tag
from ...core.feature import Call
from ...core.merge import Reply
from ...core.runtime import Runtime
from ...services.memory.config import MemoryConfig
from ...services.memory.memories import Memories
from ...services.memory.query import analyse
from ...services.memory.search import Question
from ...turns.cleaning import PROMPT_CHARS, RECALL_TAG
from ...turns.log import TurnLog
from ...turns.pasting import without_paste_tags
from ...turns.sighting import CAPTURE_JOB
from . import hyde
from .selection import Occasion, ask, offer
from .traces import FOLLOW_UP
from .worth import is_routine

_FOLLOW_UP_WORDS = 10
_CONTEXT_CHARS = 300
_CATCH_UP_SECONDS = 0.1
_REFERRING = lazy_regex(
    r"\b(?:it|that|this|these|those|them|same|again|still|too|also|before|(?:what|how) about)\b"
    r"|^(?:and|but|why)\b",
    re.IGNORECASE,
)
_TROUBLE = lazy_regex(
    r"\b(?:error|fail|bro?k|break|bug|problem|issue|crash|wrong|happen|why|seen|not work|n't work)",
    re.IGNORECASE,
)


async def recall(runtime: Runtime, call: Call[UserPromptSubmit]) -> Reply | None:
    event = call.event
    if not runtime.config[MemoryConfig].recall_k or is_machine_prompt(event.prompt):
        return None
    prompt, _ = without_paste_tags(without_tag(typed_text(event.prompt), RECALL_TAG))
    preamble = await TurnLog(runtime.database).preamble_of(prompt[:PROMPT_CHARS])
    occasion = Occasion("prompt", prompt[preamble.length :])
    question = ask(runtime, event, occasion.prompt)
    widen = partial(hyde.widen, runtime, call) if hyde.extra_seconds(runtime) else None
    reply = await offer(runtime, call, question, replace(occasion, widen=widen))
    if reply.sections[0].items or not _is_follow_up(question.text):
        return reply
    if wider := await _with_previous_turn(runtime, event, question):
        return await offer(runtime, call, wider, replace(occasion, name=FOLLOW_UP))
    return reply


def _is_follow_up(prompt: str) -> bool:
    if len(prompt) > 20 * _FOLLOW_UP_WORDS or len(prompt.split()) > _FOLLOW_UP_WORDS:
        return False
    troubled = _TROUBLE.search(prompt)
    about_something = troubled or (analyse(prompt).subject_words and not is_routine(prompt))
    return bool(_REFERRING.search(prompt) and about_something)


async def _with_previous_turn(
    runtime: Runtime, event: UserPromptSubmit, question: Question
) -> Question | None:
    await runtime.jobs.catch_up(CAPTURE_JOB, _CATCH_UP_SECONDS)
    turns = await TurnLog(runtime.database).latest(event.session_id, 4)
    earlier = [e for e in turns if not e.open and (e.memory or e.errors)]
    if not earlier:
        return None
    memories, turn = runtime.service(Memories), earlier[0]
    said = " ".join([*turn.errors[-1:], *turn.prompts, *turn.replies])[:_CONTEXT_CHARS]
    text = f"{question.text} {said}"
    for previous in await memories.store.heirs([earlier[0].memory or ""]):
        if (matrix := await memories.store.matrix_of(previous.id)) is not None:
            weight = 1 if analyse(question.text).subject_words else 2
            return Question(text, question.vector, weight * matrix[0])
    # An embedder that has just been too slow must not use up the rest of the deadline.
    return Question(text, None) if question.direction() is None else memories.ask(text)
