"""Ids that are given by their first characters, as git takes them."""

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.providers.memory import browsing

_SHORTEST, _MOST_LISTED = 3, 5


def bare_id(given: str) -> str:
    return given.strip("[] ")


def short_session(session: str) -> str:
    """Codex's and OpenCode's ids begin with the time, so it takes more to tell them apart."""
    is_by_time = session.startswith("ses_") or session[13:15] == "-7"
    return session[: 13 if is_by_time else 8]


async def whole_id(runtime: Runtime, given: str) -> str:
    """Of a memory, or of a text in a history. One that fits none is returned as it is."""
    start, store = bare_id(given), runtime.service(Memories).store
    # The id of one that is gone must not come to mean another.
    if len(start) < _SHORTEST or await store.has_logged(start):
        return start
    found = await store.reader.run(browsing.ids_starting, start, _MOST_LISTED + 1)
    return _only(start, found, "memories")


async def whole_session(runtime: Runtime, given: str) -> str:
    reader, start = runtime.service(Memories).store.reader, given.strip()
    found = await reader.run(browsing.sessions_starting, start, _MOST_LISTED + 1)
    return _only(start, found, "sessions")


def _only(start: str, found: list[str], things: str) -> str:
    if start in found or not found:
        return start
    if len(found) > 1:
        listed = ", ".join(found[:_MOST_LISTED]) + (" and more" if found[_MOST_LISTED:] else "")
        raise UserError(f"several {things} begin with {start}: {listed}; give more of the id")
    return found[0]
