"""Recall on each prompt."""

from functools import partial

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import UserPromptSubmit
from claude_hooks.daemon.hosts.prompts import is_machine_prompt, typed_text, without_tag
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.recall import hyde
from claude_hooks.daemon.memory.recall.selection import Occasion, offer, pass_over
from claude_hooks.daemon.memory.text.query import names_a_subject
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.turns.text.cleaning import PROMPT_CHARS, RECALL_TAG
from claude_hooks.daemon.turns.text.pasted import without_paste_tags


async def recall(runtime: Runtime, call: Call[UserPromptSubmit]) -> Reply | None:
    event, log = call.event, TurnLog(runtime.database)
    if not runtime.config[MemoryConfig].recall_k or is_machine_prompt(event.prompt):
        return None
    prompt, _ = without_paste_tags(without_tag(typed_text(event.prompt), RECALL_TAG))
    prompt = prompt[(await log.preamble_of(prompt[:PROMPT_CHARS])).length :]
    # Not awaited here, or the prompt's vector would be begun only after it.
    counting = runtime.spawn(log.count_before(event.session_id, event.prompt_id, call.time))
    widen = partial(hyde.widen, runtime, call) if hyde.extra_seconds(runtime) else None
    occasion = Occasion(prompt, counting, widen)
    # At a session's start even "continue" can mean earlier work. Later it is a reply.
    if not names_a_subject(prompt) and (await counting or not any(map(str.isalpha, prompt))):
        pass_over(call, occasion, "the prompt names no subject")
        return None
    return await offer(runtime, call, occasion)
