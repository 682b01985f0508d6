"""Leaving a trace of each hook and tool that gave Claude something."""

import time
from collections import Counter

from claude_hooks.client.common import optout
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.framing import estimated_tokens
from claude_hooks.daemon.core.merge import Order
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.signals import HookAnswered, ToolAnswered
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.hosts.known import session_id_in
from claude_hooks.daemon.memory.recall.traces import (
    COMPACTION,
    OPENED,
    TOOL_ANSWER,
    Search,
    Trace,
    Traces,
)
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.turns.grouping import agent_key
from claude_hooks.daemon.workspace.projects import Projects

_SOURCES = {
    Order.PROBLEMS: "problems",
    Order.DIAGNOSTICS: "diagnostics",
    Order.PRIMER: "where work stopped",
    Order.PREFERENCES: "rules and pins",
    Order.MEMORIES: "memories",
    Order.GIT: "git",
    Order.GRAPH: "code graph",
    Order.OTHER: "other notes",
}
_OCCASIONS: dict[type[events.Event], str] = {
    events.SessionStart: "session start",
    events.UserPromptSubmit: "prompt",
    events.SubagentStart: "subagent",
    events.PostToolUseFailure: "error",
    events.PostToolUse: "tool result",
    events.Stop: "stop",
}


async def note_hook(runtime: Runtime, answered: HookAnswered) -> None:
    call, merged, event = answered.call, answered.merged, answered.call.event
    search: Search | None = call.shared.get(Search)
    # The reason for asking is shown to the user alone.
    refusal = (
        merged.decision.reason if merged.decision and merged.decision.verdict == "deny" else ""
    )
    occasion = _occasion_of(event, search)
    if not (search or merged.sections or refusal or isinstance(event, events.SessionStart)):
        return
    if not event.is_hook or not optout.allows(call.kept, "memory"):
        return
    project = await runtime.service(Memories).project(call.cwd, call.start_folder, call.env)
    key = agent_key(event.agent_id) if event.agent_id else event.prompt_id
    trace = Trace(
        time=call.time,
        occasion=occasion,
        project=project.key,
        session=event.session_id,
        agent=event.agent_id,
        turn=f"{event.session_id}/{key}" if key else "",
        delivered=answered.delivered or not merged.sections,
        search=search,
    )
    if answered.delivered:
        tokens = Counter({"guards": estimated_tokens(refusal)})
        for section in merged.sections:
            tokens[_SOURCES[section.order]] += estimated_tokens(section.text)
            given = {one.memory: estimated_tokens(one.text) for one in section.items if one.memory}
            trace.memories |= given
            trace.rules += given if section.order == Order.PREFERENCES else []
        trace.tokens = dict(+tokens)
    await runtime.service(Traces).add(trace)


def _occasion_of(event: events.Event, search: Search | None) -> str:
    if isinstance(event, events.SessionStart) and event.source == "compact":
        return COMPACTION
    return _OCCASIONS.get(type(event), "file" if search else "tool call")


async def note_tool_answer(runtime: Runtime, answered: ToolAnswered) -> None:
    if trace := await _of_command(runtime, answered.caller, TOOL_ANSWER):
        trace.tokens = {"our tools' answers": estimated_tokens(answered.text)}
        await runtime.service(Traces).add(trace)


async def note_opened(runtime: Runtime, caller: Caller, memory_id: str) -> None:
    if trace := await _of_command(runtime, caller, OPENED):
        trace.memories = {memory_id: 0}
        await runtime.service(Traces).add(trace)


async def _of_command(runtime: Runtime, caller: Caller, occasion: str) -> Trace | None:
    kept = optout.kept_in(caller.cwd, runtime.config[General].disable_marker_filename)
    if optout.is_disabled(caller.env) or not optout.allows(kept, "memory"):
        return None
    project = await runtime.service(Projects).at(
        caller.cwd, caller.cwd, caller.env, registers=False
    )
    session = session_id_in(caller.env)
    return Trace(time=time.time(), occasion=occasion, project=project.key, session=session)
