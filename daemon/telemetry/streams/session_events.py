"""The events of a session's life, as sinks are told of them."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from claude_hooks.daemon.core.feature import Call, Hook
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import events, known
from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.hosts.requests import TOKENS, ApiRequest
from claude_hooks.daemon.sessions.session_notes import AGENT_NAME, SessionNotes
from claude_hooks.daemon.telemetry.streams.cleaning import Cleaner
from claude_hooks.daemon.telemetry.streams.config import Families
from claude_hooks.daemon.workspace.trust import project_folder

Json = dict[str, Any]


class EventKind(NamedTuple):
    name: str
    family: str  # its switch in `Families`


KINDS: dict[type[Event], EventKind] = {
    events.SessionStart: EventKind("session_start", "sessions"),
    events.SessionEnd: EventKind("session_end", "sessions"),
    events.UserPromptSubmit: EventKind("user_prompt", "prompts"),
    events.PreToolUse: EventKind("pre_tool", "tools"),
    events.PostToolUse: EventKind("post_tool", "tools"),
    events.PostToolUseFailure: EventKind("tool_failure", "failures"),
    events.Stop: EventKind("session_stop", "stops"),
    events.StopFailure: EventKind("session_stop", "stops"),
    events.Interrupt: EventKind("session_stop", "stops"),
    events.Notification: EventKind("notification", "notifications"),
    events.SubagentStart: EventKind("subagent_start", "subagents"),
    events.SubagentStop: EventKind("subagent_stop", "subagents"),
    events.PreCompact: EventKind("pre_compact", "compaction"),
    events.PostCompact: EventKind("post_compact", "compaction"),
    events.PermissionRequest: EventKind("permission_request", "permissions"),
    events.PermissionDenied: EventKind("permission_denied", "permissions"),
    events.TaskCreated: EventKind("task_created", "tasks"),
    events.TaskCompleted: EventKind("task_completed", "tasks"),
    events.TeammateIdle: EventKind("teammate_idle", "teammates"),
}
# What holds prompts, tools' input and output, or the model's words.
CONTENT = (
    *("prompt", "tool_input", "tool_response", "error", "last_assistant_message"),
    *("custom_instructions", "permission_suggestions", "background_tasks", "session_crons"),
    *("task_subject", "task_description", "session_title"),
)


class SessionEvent(Struct, frozen=True):
    call: Call[Event]
    data: Json  # the hook's input, cleaned
    measured: Json  # what we add: a subagent's span, and usage
    agent_name: str

    @property
    def kind(self) -> EventKind:
        return KINDS[type(self.call.event)]

    @property
    def project(self) -> str:
        return project_name(self.call)

    @property
    def base(self) -> Json:
        named = {"agent_name": self.agent_name} if self.agent_name else {}
        timestamp = datetime.fromtimestamp(self.call.time, UTC).replace(tzinfo=None).isoformat()
        session, cwd = self.call.event.session_id, self.text("cwd") or self.call.cwd
        return {"session_id": session, "cwd": cwd, "timestamp": timestamp} | named

    def text(self, name: str, limit: int = 1000) -> str:
        return value[:limit] if isinstance(value := self.data.get(name), str) else ""

    def fields(self) -> Json:
        """The event's own, under the names that consumers know."""
        text, name, family = self.text, *self.kind
        own: Json = {}
        if name == "session_start":
            own = {"source": text("source")}
        elif name == "session_end":
            own = {"reason": text("reason")}
        elif name == "user_prompt":
            own = {"prompt": text("prompt", 400)}
        elif name == "tool_failure":
            own = {"tool_name": text("tool_name"), "error": text("error", 500)}
        elif family == "subagents":
            own = {"parent_session_id": self.call.event.session_id}
            own |= {"agent_id": text("agent_id"), "agent_type": text("agent_type")}
            if name == "subagent_stop":
                own["stop_hook_active"] = bool(self.data.get("stop_hook_active"))
        elif family == "compaction":
            own = {"trigger": text("trigger")}
        elif family == "permissions":
            own = {"tool_name": text("tool_name"), "reason": text("reason"), "event": name}
        elif family == "tasks":
            own = {"task_id": text("task_id"), "title": text("task_subject"), "event": name}
            own["description"] = text("task_description", 300)
        elif family == "teammates":
            teammate = text("teammate_name")
            own = {"teammate_session_id": self.call.event.session_id, "teammate_name": teammate}
            own |= {"message": f"{teammate or 'A teammate'} is idle", "project": self.project}
        return self.base | own | self.measured


def project_name(call: Call[Event]) -> str:
    return os.path.basename(project_folder(call)) or "root"


def hooks_for(offer: Callable[[Runtime, Call[Event]], None]) -> list[Hook]:
    """On every event, since a family can be switched on from afar. Not `later`, to keep order."""

    async def queue(runtime: Runtime, call: Call[Event]) -> None:
        offer(runtime, call)

    return [Hook(event, queue) for event in KINDS]


class Observer:
    """One for each sink. It is given the calls in order."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._subagents: Recent[str, float] = Recent(1024)  # when each began

    async def observe(self, call: Call[Event], config: Families, *, content: bool) -> SessionEvent:
        event, cleaner = call.event, Cleaner()
        # A summary may tell of turns that were opted out of.
        unwanted = {"compact_summary"} if content else {"compact_summary", *CONTENT}
        if not content and isinstance(event, events.PermissionDenied):
            unwanted.add("reason")

        def cleaned() -> Any:
            given = decode(call.payload, Json)
            return cleaner.clean({name: one for name, one in given.items() if name not in unwanted})

        name = await self._runtime.service(SessionNotes).get(event.session_id, AGENT_NAME)
        data = await asyncio.to_thread(cleaned)
        return SessionEvent(call, data, await self._measured(call, config), name)

    async def _measured(self, call: Call[Event], config: Families) -> Json:
        event, measured, transcripts = call.event, {}, []
        if isinstance(event, events.SubagentStart):
            self._subagents[event.agent_id] = call.time
        elif isinstance(event, events.SubagentStop):
            transcripts = [Path(event.agent_transcript_path)]
            if began := self._subagents.get(event.agent_id):
                measured["duration_sec"] = round(call.time - began, 3)
        elif isinstance(event, events.SessionEnd) and event.transcript_path.endswith(".jsonl"):
            own = Path(event.transcript_path)
            transcripts = [own, *own.with_suffix("").glob("subagents/**/*.jsonl")]
        usage = await asyncio.to_thread(_usage, transcripts) if transcripts and config.usage else {}
        return measured | ({"usage": usage} if usage else {})


def _usage(transcripts: Iterable[Path]) -> Json:
    requests: dict[str, ApiRequest] = {}
    for path in filter(os.path.isfile, transcripts):
        with suppress(OSError):
            for one, _ in known.of_transcript(str(path)).transcripts.requests(path, 0):
                if isinstance(one, ApiRequest):
                    one.id = one.id_beside(requests.get(one.id))
                    requests.setdefault(one.id, one).merge(one)
    total = sum((one.tally() for one in requests.values()), Counter[str]())
    usage: Json = {theirs: total[ours] for ours, theirs in TOKENS.items()}
    usage["models"] = sorted({one.model for one in requests.values()} - {""})
    usage["tool_calls"] = sum(len(one.calls) for one in requests.values())
    return usage | {"requests": len(requests)} if requests else {}
