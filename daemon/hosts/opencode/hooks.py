"""What our plugin sends, as our events. It has their names, and OpenCode's own tools."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.client.common import paths
from claude_hooks.client.common.hosts import LABELS, opencode_config_folder
from claude_hooks.daemon.hosts import events, replies
from claude_hooks.daemon.hosts.agent import Env, Heard, Session, Transcripts
from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.hosts.opencode import tools
from claude_hooks.daemon.hosts.opencode.database import Sessions
from claude_hooks.daemon.hosts.replies import Answer


class _Circumstances(Struct):
    attended: bool = False
    transcript_size: int = 0


class OpenCode:
    name, label = "opencode", LABELS["opencode"]
    can_ask = follows_imports = False
    transcripts: Transcripts = Sessions()

    def hear(self, payload: bytes, registered_as: str, env: Env) -> Heard:
        if (event := events.decode_event(payload, registered_as)) is None:
            return Heard()
        known, ours = decode(payload, _Circumstances), [event]
        if isinstance(event, events.ToolEvent):
            cwd = tools.folder_of(event.tool_input, event.cwd)
            is_before = isinstance(event, events.PreToolUse)
            calls = tools.calls_of(event.tool_name, event.tool_input, cwd, is_before=is_before)
            ours = [replace(event, cwd=cwd, tool_name=tool, tool_input=one) for tool, one in calls]
        return Heard(ours, event.cwd, known.attended, known.transcript_size)

    def answer(self, event: Event, answer: Answer) -> bytes:
        """A turn that has ended cannot be sent back to work."""
        decision = answer.decision if isinstance(event, events.PreToolUse) else None
        return replies.encoded(event, Answer(answer.context, answer.notice, decision))

    def session_in(self, env: Env) -> Session | None:
        if (attended := env.get("CLAUDE_HOOKS_OPENCODE_ATTENDED")) is None:
            return None
        return Session(env.get("CLAUDE_HOOKS_OPENCODE_SESSION", ""), attended == "1")

    def instruction_files(self, folders: Sequence[Path], env: Env) -> list[Path] | None:
        """Claude Code's, where it has none of its own."""
        personal = opencode_config_folder(env) / "AGENTS.md"
        found = [path for folder in folders if (path := folder / "AGENTS.md").exists()]
        if "OPENCODE_DISABLE_CLAUDE_CODE" in env or "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT" in env:
            return [personal, *found]
        personal = personal if personal.exists() else paths.claude_folder(env) / "CLAUDE.md"
        return [personal, *(found or [folder / "CLAUDE.md" for folder in folders])]
