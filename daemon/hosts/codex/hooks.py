"""Codex's hook events as ours."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from claude_hooks.client.common.hosts import LABELS, codex_folder
from claude_hooks.daemon.hosts import events, patches, replies
from claude_hooks.daemon.hosts.agent import Env, Heard, Session, Transcripts
from claude_hooks.daemon.hosts.codex import glances
from claude_hooks.daemon.hosts.codex.rollouts import Rollouts
from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.hosts.replies import Answer

_MOST_SESSIONS = 256


class _Turn(Struct):
    turn_id: str = ""


class Codex:
    name, label = "codex", LABELS["codex"]
    can_ask = False  # given "ask", it runs the call
    follows_imports = False
    transcripts: Transcripts = Rollouts()

    def __init__(self) -> None:
        self._prompted_in: dict[str, str] = {}  # by session, of those that keep no rollout

    def hear(self, payload: bytes, registered_as: str, env: Env) -> Heard:
        if (event := events.decode_event(payload, registered_as)) is None:
            return Heard()
        event = replace(event, prompt_id=decode(payload, _Turn).turn_id)
        path = event.transcript_path
        start_folder = glances.heading_of(path).cwd or self._folder_of_prompt(event)
        return Heard(
            list(_as_ours(event)),
            start_folder,
            glances.is_attended(path, event.prompt_id),
            self.transcripts.size_of(path),
            start_is_lost=not start_folder,
        )

    def _folder_of_prompt(self, event: Event) -> str:
        """A call's own folder is the model's choice, so it cannot stand for the session's."""
        folders = self._prompted_in
        if isinstance(event, events.UserPromptSubmit) and event.session_id and not event.agent_id:
            folders.pop(event.session_id, None)
            folders[event.session_id] = event.cwd
            for oldest in list(folders)[:-_MOST_SESSIONS]:
                folders.pop(oldest, None)
        return folders.get(event.session_id, "")

    def answer(self, event: Event, answer: Answer) -> bytes:
        """It takes no title, and a new input only together with "allow"."""
        name = "PostToolUse" if isinstance(event, events.PostToolUseFailure) else ""
        return replies.encoded(event, answer._replace(new_input=None, title=""), name)

    def session_in(self, env: Env) -> Session | None:
        if not (session := env.get("CODEX_SESSION_ID") or env.get("CODEX_THREAD_ID")):
            return None
        path = glances.rollout_of(self.transcripts.place(env), session)
        return Session(session, glances.is_attended(path))

    def instruction_files(self, folders: Sequence[Path], env: Env) -> list[Path] | None:
        return [
            override
            if (override := folder / "AGENTS.override.md").exists()
            else folder / "AGENTS.md"
            for folder in (codex_folder(env), *folders)
        ]


def _as_ours(event: Event) -> Iterator[Event]:
    if isinstance(event, events.UserPromptSubmit) and event.agent_id:
        return  # it is a subagent's task, and none of the user's words
    if not isinstance(event, events.ToolEvent):
        yield event
    elif event.tool_name == "apply_patch":
        patch, is_before = str(event.tool_input.get("command")), type(event) is events.PreToolUse
        for tool, arguments in patches.calls_in(patch, event.cwd, with_removals=is_before):
            yield replace(event, tool_name=tool, tool_input=arguments)
    elif event.tool_name.endswith("spawn_agent"):
        yield replace(event, tool_name="Agent", tool_input=_task_in(event.tool_input))
    elif isinstance(event, events.PreToolUse) and event.command:
        yield event
        for tool, arguments in patches.calls_in_command(event.command, event.cwd):
            yield replace(event, tool_name=tool, tool_input=arguments)
    elif isinstance(event, events.PostToolUse) and event.command:
        yield _after_command(event)
    else:
        yield event


def _task_in(arguments: dict[str, Any]) -> dict[str, Any]:
    """Where a task has a name, its message may be encrypted."""
    task = str(arguments.get("task_name") or "").replace("_", " ") or arguments.get("message")
    return {"prompt": task, "subagent_type": arguments.get("agent_type") or "default"}


def _after_command(event: events.PostToolUse) -> Event:
    """Codex has no event for a failure. Only its rollout has the exit code."""
    if not (code := glances.exit_code(event.transcript_path, event.tool_use_id)):
        return event
    fields = asdict(event)
    output = fields.pop("tool_response")
    return events.PostToolUseFailure(**fields, error=f"Exit code {code}\n{output or ''}")
