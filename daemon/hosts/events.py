"""Hook events as frozen structs. Unknown fields and events are ignored."""

from typing import Any, ClassVar, NamedTuple

import msgspec

from claude_hooks.daemon.hosts.decoding import decode

Version = tuple[int, ...]

SHELL_TOOLS = ("Bash", "PowerShell", "Monitor")  # the last runs its command in Bash too
EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
TEXT_EDITS = "Edit|Write|MultiEdit"  # as a matcher

OLDEST_CLAUDE_CODE: Version = (2, 1, 139)  # the first to run a hook's `args` without a shell


class Deadlines(NamedTuple):
    """Seconds. Each party gives up before the one that waits for it."""

    daemon: float
    shim: float
    settings: int


class Event(msgspec.Struct, frozen=True, kw_only=True):
    deadlines: ClassVar[Deadlines] = Deadlines(1.0, 2.0, 5)
    since: ClassVar[Version] = OLDEST_CLAUDE_CODE
    takes_context: ClassVar[bool] = False
    takes_notice: ClassVar[bool] = True
    is_hook: ClassVar[bool] = True

    session_id: str = ""
    transcript_path: str = ""
    cwd: str = ""
    prompt_id: str = ""
    agent_id: str = ""

    @property
    def matched_name(self) -> str:
        """What a hook's matcher is held against."""
        return getattr(self, "tool_name", "")


class SessionStart(Event, frozen=True):
    takes_context = True

    source: str = "startup"
    session_title: str = ""
    seconds_since_last_response: float | None = None


class SessionEnd(Event, frozen=True):
    deadlines = Deadlines(0.6, 1.2, 5)  # as a plugin's hook it would get only 1.5 s
    takes_notice = False


class UserPromptSubmit(Event, frozen=True):
    takes_context = True

    prompt: str = ""
    session_title: str = ""


class ToolEvent(Event, frozen=True):
    tool_name: str = ""
    tool_input: dict[str, Any] = {}
    tool_use_id: str = ""

    @property
    def command(self) -> str:
        """Empty unless the tool is a shell."""
        command = self.tool_input.get("command") if self.tool_name in SHELL_TOOLS else ""
        return command if isinstance(command, str) else ""

    @property
    def edited_file(self) -> str:
        path = self.tool_input.get("file_path") or self.tool_input.get("notebook_path")
        return path if isinstance(path, str) and self.tool_name in EDIT_TOOLS else ""


class PreToolUse(ToolEvent, frozen=True):
    takes_context = True


class PermissionRequest(ToolEvent, frozen=True):
    pass


class PermissionDenied(ToolEvent, frozen=True):
    pass


class PostToolUse(ToolEvent, frozen=True):
    takes_context = True

    tool_response: Any = None
    duration_ms: float | None = None

    def text_before(self, now: str) -> str | None:
        """Of the edited file, if the event tells. Empty for a new one."""
        response = self.tool_response if isinstance(self.tool_response, dict) else {}
        if isinstance(original := response.get("originalFile"), str):
            return original.replace("\r\n", "\n").removeprefix("\ufeff")
        old, new = self.tool_input.get("old_string"), self.tool_input.get("new_string")
        if isinstance(old, str) and isinstance(new, str) and new and now.count(new) == 1:
            return now.replace(new, old)
        return "" if response.get("type") == "create" else None


class PostToolUseFailure(ToolEvent, frozen=True):
    takes_context = True

    error: str = ""
    is_interrupt: bool = False
    duration_ms: float | None = None


class SubagentStart(Event, frozen=True):
    takes_context = True

    agent_type: str = ""


class SubagentStop(Event, frozen=True):
    agent_type: str = ""
    agent_transcript_path: str = ""
    last_assistant_message: str = ""


class Stop(Event, frozen=True):
    """Takes no context here, since context at Stop forces a paid turn."""

    last_assistant_message: str = ""
    stop_hook_active: bool = False
    permission_mode: str = ""
    background_tasks: list[Any] = []


class StopFailure(Event, frozen=True):
    """Its `last_assistant_message` is the API's error text, so it is not read."""


class Interrupt(Event, frozen=True):
    since = (2, 1, 358)  # the oldest in which it was seen; an unknown event raises a dialog

    reason: str = ""


class PreCompact(Event, frozen=True):
    takes_notice = False  # any output is appended to the summariser's instructions


class PostCompact(Event, frozen=True):
    takes_notice = False


class Notification(Event, frozen=True):
    notification_type: str = ""


class TaskEvent(Event, frozen=True):
    task_id: str = ""
    task_subject: str = ""
    task_description: str = ""


class TaskCreated(TaskEvent, frozen=True):
    pass


class TaskCompleted(TaskEvent, frozen=True):
    pass


class TeammateIdle(Event, frozen=True):
    pass


class StatusLine(Event, frozen=True):
    """No hook, but it comes the same way. Each item of context is a segment of the line."""

    deadlines = Deadlines(0.3, 1.0, 0)
    takes_context = True
    is_hook = False

    model: Any = None
    context_window: Any = None
    rate_limits: Any = None


def nested(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


EVENTS = {
    kind.__name__: kind
    for base in (Event, ToolEvent, TaskEvent)
    for kind in base.__subclasses__()
    if kind not in (ToolEvent, TaskEvent)
}


class _Named(msgspec.Struct):
    hook_event_name: str = ""


def decode_event(payload: bytes, registered_as: str = "") -> Event | None:
    """None for an event that we do not know. Raises ValueError for a malformed payload."""
    kind = EVENTS.get(decode(payload, _Named).hook_event_name or registered_as)
    return decode(payload, kind) if kind else None
