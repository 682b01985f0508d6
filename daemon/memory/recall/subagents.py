"""Recall for a subagent's task.

Only the Agent call holds the task, only SubagentStart can reach the subagent, and no id links the
two. They are paired in order within a session and agent type. Calls made in parallel could start
in either order, so each one's hook waits until the one before it has started.
"""

import asyncio
import time
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import PreToolUse, SubagentStart
from claude_hooks.daemon.hosts.prompts import without_tag
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.recall.selection import Occasion, offer
from claude_hooks.daemon.memory.recall.standing import standing_for
from claude_hooks.daemon.turns.text.cleaning import RECALL_TAG

_DEFAULT_TYPE = "general-purpose"
_TURN_SECONDS = 0.7  # the longest that a call waits for the one before it
_DENIED_AFTER_SECONDS = 3.0
_MOST_QUEUES = 256


class _Task(Struct):
    text: str
    prompt_id: str
    time: float = field(default_factory=time.monotonic)
    may_start: bool = False  # its hook has returned
    started: asyncio.Event = field(default_factory=asyncio.Event)


class _Waiting:
    """Tasks whose subagents have not started yet. They are never written anywhere."""

    def __init__(self, _: object) -> None:
        self._queues: Recent[tuple[str, str], list[_Task]] = Recent(_MOST_QUEUES)

    def of(self, session: str, agent_type: str) -> list[_Task]:
        key = session, agent_type.casefold() or _DEFAULT_TYPE
        return self._queues.renewed(key, [])


async def note_task(runtime: Runtime, call: Call[PreToolUse]) -> None:
    event, arguments = call.event, call.event.tool_input
    if not runtime.config[MemoryConfig].recall_k:
        return
    queue = runtime.service(_Waiting).of(
        event.session_id, str(arguments.get("subagent_type") or "")
    )
    task = _Task(without_tag(str(arguments.get("prompt") or ""), RECALL_TAG), event.prompt_id)
    queue[:] = [
        earlier
        for earlier in queue
        if earlier.prompt_id == task.prompt_id and task.time - earlier.time < _DENIED_AFTER_SECONDS
    ]
    queue.append(task)
    if len(queue) > 1:
        with suppress(TimeoutError):
            await asyncio.wait_for(queue[-2].started.wait(), _TURN_SECONDS)
    task.may_start = True


async def brief(runtime: Runtime, call: Call[SubagentStart]) -> Reply | None:
    queue = runtime.service(_Waiting).of(call.event.session_id, call.event.agent_type)
    if not queue:
        return None
    if len(candidates := [one for one in queue if one.may_start]) > 1:
        for one in candidates:  # an earlier one was denied or is slow, and nothing says which
            one.text = ""
    task = queue.pop(0)
    task.started.set()
    reply = Reply()
    if task.text:
        reply = await offer(runtime, call, Occasion(task.text))
    if not runtime.config[MemoryConfig].recall_k:
        return reply
    standing = await standing_for(runtime, call)
    return replace(reply, sections=[*standing.sections(), *reply.sections])
