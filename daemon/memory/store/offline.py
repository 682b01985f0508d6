"""Small questions to memory.db that must have an answer with the daemon down. Blocks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import apsw

from claude_hooks.client.common.paths import State
from claude_hooks.daemon.memory.store.memories import DATABASE_NAME
from claude_hooks.providers.memory import anchors, rows
from claude_hooks.providers.memory.records import Memory

_BUSY_MILLISECONDS = 500


def has_graph(state: State) -> bool:
    """False also if the store is missing or damaged, of which `doctor` tells."""
    with suppress(apsw.Error), _opened(state) as connection:
        query = "SELECT 1 FROM anchors WHERE name GLOB ? LIMIT 1"
        return bool(connection.execute(query, (anchors.entity("*"),)).get)
    return False


def from_origin(state: State, origin: str) -> list[Memory]:
    with suppress(apsw.Error), _opened(state) as connection:
        return of_origin(connection, origin)
    return []


def of_origin(connection: apsw.Connection, origin: str) -> list[Memory]:
    """Those whose source is of that origin, or that hold such a one in their history."""
    condition = "row IN (SELECT row FROM memories WHERE source GLOB ?"
    condition += " UNION SELECT row FROM anchors WHERE name GLOB ?)"
    patterns = [f"{origin}:*", anchors.former_source(f"{origin}:*")]
    return list(rows.select(connection, condition, patterns).values())


@contextmanager
def _opened(state: State) -> Iterator[apsw.Connection]:
    path = str(state.root / DATABASE_NAME)
    with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as connection:
        connection.set_busy_timeout(_BUSY_MILLISECONDS)
        yield connection
