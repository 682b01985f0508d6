"""The retained context: that of the session which was last at work."""

import re
import time
from contextlib import suppress

import msgspec

from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.repository import Repository, find_repository
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.dispatch import call_for
from claude_hooks.daemon.hosts.agent import Heard
from claude_hooks.daemon.hosts.events import SessionEnd
from claude_hooks.daemon.sessions import presence
from claude_hooks.daemon.sessions.session_notes import NoteStore, SessionNotes
from claude_hooks.daemon.telemetry.mqtt import MqttConfig
from claude_hooks.daemon.telemetry.mqtt.messages import MqttMessage, as_json
from claude_hooks.daemon.telemetry.streams.session_events import Json, SessionEvent
from claude_hooks.daemon.telemetry.streams.todos import Todo, Todos
from claude_hooks.daemon.workspace import git

_TOPICS = ("claude/session/context", "claude/git/context")
_FILE = "claude-session-context.json"
_NOTE = "mqtt context"


class _Open(msgspec.Struct):
    """A stored format."""

    process: str
    cwd: str
    context: Json


class Contexts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._notes = runtime, runtime.service(SessionNotes)

    async def after(self, happening: SessionEvent) -> list[MqttMessage]:
        call, session = happening.call, happening.call.event.session_id
        repository, sessions = find_repository(call.cwd), await self._open()
        earlier = sessions.pop(session, None)
        source = happening.text("source") if happening.kind.name == "session_start" else ""
        base = happening.base
        context = base | {"updated_at": base["timestamp"]} | await self._git(happening, repository)
        context["source"] = source or (earlier.context["source"] if earlier else "")
        if not isinstance(call.event, SessionEnd):
            todo = self._runtime.service(Todos).in_progress(happening.project)
            if todo and todo.session and not self._runtime.config[MqttConfig].content:
                todo = msgspec.structs.replace(todo, description="")  # it is a task of Claude's
            context |= {"state": "active"} | _todo_fields(todo)
            own = _Open(presence.process_of(call.env), call.cwd, context)
            await self._notes.set(session, _NOTE, as_json(own))
            self._write(repository, context)
            return _retained(as_json(context))
        await self._notes.set(session, _NOTE, "")
        context |= {"state": "ended"} | _todo_fields(None)
        others = [one for one in sessions.values() if not presence.has_died(one.process)]
        beside = [one.context for one in others if find_repository(one.cwd) == repository]
        self._write(repository, beside[-1] if beside else context)
        next_ = as_json(others[-1].context) if others else ""  # empty, the broker retains nothing
        return _retained(as_json(context)) + _retained(next_)

    async def unreported_ends(self) -> list[Call[SessionEnd]]:
        """For sessions whose process has died."""
        calls = []
        for session, one in (await self._open()).items():
            if presence.has_died(one.process):
                fields = {"session_id": session, "cwd": one.cwd}
                payload = as_json(fields | {"reason": "process_died"}).encode()
                calls.append(call_for(SessionEnd(**fields), Heard(), time.time(), {}, payload))
        return calls

    async def _open(self) -> dict[str, _Open]:
        """The latest last."""
        noted = await self._notes.all_named(_NOTE)
        return {name: msgspec.json.decode(text, type=_Open) for name, text in noted.items()}

    async def _git(self, happening: SessionEvent, repository: Repository | None) -> Json:
        fields, env = {"branch": "", "uncommitted_files": 0}, happening.call.env
        if repository:
            with suppress(git.GitError):
                fields["branch"] = await git.branch_of(self._runtime, str(repository.top), env)
                fields["uncommitted_files"] = len(await git.changes(self._runtime, repository, env))
        return fields

    def _write(self, repository: Repository | None, context: Json) -> None:
        if repository and self._runtime.config[MqttConfig].context_file:
            with suppress(OSError):  # a repository may be read-only
                (path := repository.own / _FILE).unlink(missing_ok=True)  # it may be a link
                write_atomically(path, as_json(context).encode(), sync=False)


def _piece(session: str, note: str) -> Piece:
    one = msgspec.json.decode(note, type=_Open)
    return Piece(text=str(one.context.get("todo_title", "")), folder=one.cwd)


STORE = NoteStore("retained contexts", [_NOTE], _piece)


def _retained(payload: str) -> list[MqttMessage]:
    return [MqttMessage(topic, payload, retain=True) for topic in _TOPICS]


def _todo_fields(todo: Todo | None) -> dict[str, str]:
    short, title = (todo.id[:8], todo.description[:100]) if todo else ("", "")
    slug = "-".join([short, *re.findall("[a-z0-9]+", title.lower())[:5]])
    return {
        "active_todo_id": todo.id if todo else "",
        "todo_short_id": short,
        "todo_title": title,
        "suggested_branch": f"todo/{slug}" if todo else "",
        "commit_prefix": f"[{short}]" if todo else "",
    }
