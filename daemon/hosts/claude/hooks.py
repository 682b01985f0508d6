"""Claude Code's hooks."""

from collections.abc import Sequence
from pathlib import Path

from claude_hooks.client import spool
from claude_hooks.client.common.hosts import CLAUDE, LABELS
from claude_hooks.daemon.hosts import replies
from claude_hooks.daemon.hosts.agent import Env, Heard, Session, Transcripts
from claude_hooks.daemon.hosts.claude.transcripts import Projects
from claude_hooks.daemon.hosts.events import Event, StatusLine, decode_event
from claude_hooks.daemon.hosts.replies import Answer

_TIMELINE_LINES = 5


class ClaudeCode:
    name, label = CLAUDE, LABELS[CLAUDE]
    can_ask = follows_imports = True
    transcripts: Transcripts = Projects()

    def hear(self, payload: bytes, registered_as: str, env: Env) -> Heard:
        if (event := decode_event(payload, registered_as)) is None:
            return Heard()
        size = self.transcripts.size_of(event.transcript_path)
        return Heard([event], **spool.origin_of(env), transcript_size=size)

    def answer(self, event: Event, answer: Answer) -> bytes:
        if isinstance(event, StatusLine):
            return _status_line(answer.context, answer.notice)
        return replies.encoded(event, answer)

    def session_in(self, env: Env) -> Session | None:
        session, attended = env.get("CLAUDE_CODE_SESSION_ID", ""), spool.origin_of(env)["attended"]
        return (
            Session(session, attended) if "CLAUDECODE" in env or session or not attended else None
        )

    def instruction_files(self, folders: Sequence[Path], env: Env) -> list[Path] | None:
        return None


def _status_line(segments: str, timeline: str) -> bytes:
    """Stored text must not drive the terminal. A timeline's lines begin with a key and a tab."""
    latest = sorted(timeline.split("\n"))[-_TIMELINE_LINES:]
    lines = [" · ".join(segments.split("\n")), *(line.rpartition("\t")[2] for line in latest)]
    return "".join(f"{replies.printable(line)}\n" for line in lines if line).encode()
