"""Giving a session its project's todos, from a cache that is renewed behind the hook."""

import math
import time
import zlib
from functools import partial

from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.debounce import Debouncer
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.framing import one_line, section
from claude_hooks.daemon.core.merge import Item, Order, Reply
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, nested
from claude_hooks.daemon.telemetry.omnispindle import OmnispindleConfig
from claude_hooks.daemon.telemetry.omnispindle.task_mirror import ACTIVE, COLLECTION, Mirror
from claude_hooks.daemon.telemetry.streams.session_events import Json, project_name
from claude_hooks.daemon.telemetry.streams.todos import Todo, Todos
from claude_hooks.providers.errors import ProviderError

_PROBLEM = "omnispindle.reading"
_PRIORITIES = ("critical", "high", "medium", "low")
_MOST_READ = 500


class TodoReader:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._read_at: Recent[str, float] = Recent()
        self._debouncer = Debouncer(runtime)

    def renew(self, project: str) -> None:
        age = time.monotonic() - self._read_at.get(project, -math.inf)
        is_stale = age >= self._runtime.config[OmnispindleConfig].refresh_seconds
        if is_stale and not self._debouncer.is_busy(project):
            self._debouncer.ask(project, 0, partial(self._read, project))

    async def _read(self, project: str) -> None:
        runtime, mirror = self._runtime, self._runtime.service(Mirror)
        await mirror.first_try()
        if not mirror.is_connected:  # which has a problem of its own
            return
        query = {"project": project, "status": {"$in": ACTIVE}}
        try:
            database = mirror.config.database
            found = await mirror.client.find(database, COLLECTION, query, "created_at", _MOST_READ)
        except ProviderError as error:
            message = f"Omnispindle's todos cannot be read from {mirror.place}: {error}"
            fix = "start the server, or correct [omnispindle] in config.toml"
            return runtime.problems.report_outage(_PROBLEM, message, fix)
        runtime.problems.clear(_PROBLEM)
        runtime.service(Todos)[project] = sorted(map(_todo, found), key=_urgency)
        self._read_at[project] = time.monotonic()


async def give_todos(runtime: Runtime, call: Call[Event]) -> Reply | None:
    """Each once, and again when it has changed."""
    project, session = project_name(call).lower(), call.event.session_id
    runtime.service(TodoReader).renew(project)
    todos = [one for one in runtime.service(Todos).get(project, ()) if one.session != session]
    lines = [
        f"- {one.id[:8]} ({one.priority}, {one.status}): {one.description}"
        for one in todos[: runtime.config[OmnispindleConfig].most_todos]
    ]
    seen = await runtime.seen.items(session, call.event.agent_id)
    items = [Item(line, f"todo:{zlib.crc32(line.encode())}") for line in lines]
    news = [item for item in items if item.key not in seen]
    return Reply([section(Order.OTHER, "Active Omnispindle todos of this project.", news)])


def _todo(document: Json) -> Todo:
    def text(name: str, limit: int) -> str:
        return one_line(redact_within(str(document.get(name) or ""), 1000), limit)

    session = str(nested(document, "metadata", "claude_session_id") or "")
    priority = text("priority", 12) or "Medium"
    return Todo(text("id", 40), text("description", 160), priority, text("status", 20), session)


def _urgency(todo: Todo) -> tuple[bool, bool, int]:
    """Tasks that sessions left unfinished must not crowd out the user's own."""
    priority = todo.priority.lower()
    rank = _PRIORITIES.index(priority) if priority in _PRIORITIES else 2
    return bool(todo.session), todo.status != "in_progress", rank
