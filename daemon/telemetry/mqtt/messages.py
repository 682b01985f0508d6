"""Topics and payloads. No I/O."""

import re
from typing import Any

import msgspec

from claude_hooks.daemon.hosts.events import Interrupt, StopFailure, nested
from claude_hooks.daemon.sessions.presence import machine_name
from claude_hooks.daemon.telemetry.mqtt import MqttConfig
from claude_hooks.daemon.telemetry.streams.session_events import SessionEvent

_TOPICS = {
    "permission_request": "permission/request",
    "permission_denied": "permission/denied",
    "task_created": "task/created",
    "task_completed": "task/completed",
    "teammate_idle": "swarm/idle",
}
_TARGETS = ("file_path", "notebook_path", "command", "pattern", "url", "query", "description")
_ENDINGS = {Interrupt: "was interrupted", StopFailure: "failed"}


class MqttMessage(msgspec.Struct, frozen=True):
    """A stored format."""

    topic: str  # below the device's
    payload: str
    retain: bool = False
    has_content: bool = False


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def topic_level(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name.strip())[:64]


def root_topic(config: MqttConfig) -> str:
    return f"status/{topic_level(config.device) or topic_level(machine_name())}"


def messages_for(happening: SessionEvent, config: MqttConfig) -> list[MqttMessage]:
    name, family = happening.kind
    activity = config.tools and family in ("tools", "failures")
    messages = [_activity(happening)] if activity else []
    if family == "tools" or not getattr(config, family):
        return messages
    if name == "user_prompt" and not config.content:
        return []
    return [
        *messages,
        MqttMessage(f"claude/{_TOPICS.get(name, name)}", _payload(happening, config)),
    ]


def _payload(happening: SessionEvent, config: MqttConfig) -> str:
    event, name = happening.call.event, happening.kind.name
    if name == "session_stop":
        ending = _ENDINGS.get(type(event), "finished")
        return f"A turn of Claude's in {happening.project} {ending} (session {event.session_id})."
    if name == "teammate_idle":
        reply = f"{root_topic(config)}/claude/swarm/chat_in/{topic_level(event.session_id)}"
        return as_json(happening.fields() | {"reply_topic": reply})
    return as_json(happening.data if name == "notification" else happening.fields())


def _activity(happening: SessionEvent) -> MqttMessage:
    text, name = happening.text, happening.kind.name
    fields = {
        "tool": text("tool_name"),
        "session": text("session_id"),
        "project": happening.project,
        "ts": happening.base["timestamp"],
    } | {one: text(one) for one in ("agent_id", "agent_type", "tool_use_id")}
    if name != "pre_tool":
        status = "complete" if name == "post_tool" else "error"
        return MqttMessage("activity/post_tool", as_json(fields | {"status": status}))
    targets = (nested(happening.data, "tool_input", one) for one in _TARGETS)
    target = next((one for one in targets if isinstance(one, str)), "")
    return MqttMessage("activity/pre_tool", as_json(fields | {"target": target[:200]}))
