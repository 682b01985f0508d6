"""Telling the user of each problem, once."""

from msgspec.structs import replace

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, SessionStart

_OPENING = "The user has been shown these notices; act on them only if asked:"


async def announce_problems(runtime: Runtime, call: Call[Event]) -> Reply | None:
    """Within a session only the urgent ones, and to the user alone."""
    starting = isinstance(call.event, SessionStart)
    fresh = [p for p in runtime.problems.open() if not p.told and (starting or p.urgent)]
    if not fresh or not call.attended:  # under -p there is nobody to read it
        return None

    async def mark_told(_: set[str]) -> None:
        runtime.problems.mark_told(fresh)

    lines = [f"claude-hooks: {problem}" for problem in fresh]
    reply = Reply(notice="\n".join(lines), on_delivered=mark_told)
    section = Section(Order.PROBLEMS, [Item(line) for line in lines], _OPENING)
    return replace(reply, sections=[section]) if starting else reply
