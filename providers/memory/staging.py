"""A new embedder's vectors wait here, while the old ones serve, until they can all take over."""

from collections.abc import Iterable

import apsw

from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory import vectors
from claude_hooks.providers.memory.records import content_hash
from claude_hooks.providers.memory.vectors import Matrix


def unstaged(connection: apsw.Connection, space: str, limit: int) -> list[tuple[int, str]]:
    """Rows and texts, newest first. Vectors staged for another space are dropped."""
    execute = connection.execute
    if execute("SELECT value FROM settings WHERE name = 'staging'").get != space:
        discard(connection)
        execute("INSERT INTO settings VALUES ('staging', ?)", (space,))
    # First those below the lowest that is done, which takes no search.
    for condition in (
        "row < ifnull((SELECT min(row) FROM staged), 1 << 62)",
        "row NOT IN (SELECT row FROM staged)",
    ):
        chosen = f"SELECT row FROM memories WHERE {condition} ORDER BY row DESC LIMIT ?"
        query = f"SELECT row, text FROM contents WHERE row IN ({chosen})"
        if found := [(row, text) for row, text in execute(query, (limit,))]:
            return found
    return []


def stage(connection: apsw.Connection, embedded: Iterable[tuple[int, str, Matrix]]) -> None:
    """Passes over a row that has changed or gone since its text was read."""
    connection.executemany(
        "INSERT OR REPLACE INTO staged SELECT row, ? FROM memories WHERE row = ? AND hash = ?",
        [(matrix.tobytes(), row, content_hash(text)) for row, text, matrix in embedded],
    )


def take_over(connection: apsw.Connection, space: str, dimensions: int) -> None:
    """Makes `space` the one in use, with whatever is staged for it."""
    vectors.start_space(connection, space, dimensions)
    if connection.execute("SELECT value FROM settings WHERE name = 'staging'").get == space:
        for row, data in connection.execute("SELECT row, vectors FROM staged"):
            vectors.write(connection, row, np.frombuffer(data, np.float32).reshape(-1, dimensions))
    discard(connection)


def discard(connection: apsw.Connection) -> None:
    connection.execute("DELETE FROM staged; DELETE FROM settings WHERE name = 'staging'")


def count(connection: apsw.Connection) -> int:
    return int(connection.execute("SELECT count(*) FROM staged").get)
