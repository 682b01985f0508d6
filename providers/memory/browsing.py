"""Reading memories by time, file and the start of a name, for those who look through them."""

from collections.abc import Sequence

import apsw

from claude_hooks.providers.memory import anchors, rows
from claude_hooks.providers.memory.records import Filter, Memory

_LAST_CHARACTER = "\U0010ffff"


def newest(connection: apsw.Connection, wanted: Filter, limit: int, skip: int = 0) -> list[Memory]:
    condition, values = rows.matching(wanted)
    order = "ORDER BY time DESC, row DESC"
    page = f"SELECT row FROM memories WHERE {condition} {order} LIMIT ? OFFSET ?"
    found = rows.select(connection, f"row IN ({page}) {order}", [*values, limit, skip])
    return list(found.values())


def count_newer(connection: apsw.Connection, wanted: Filter, memory_id: str) -> int:
    """How many `newest` gives before that one."""
    condition, values = rows.matching(wanted)
    newer = "(time, row) > (SELECT time, row FROM memories WHERE id = ?)"
    query = f"SELECT count(*) FROM memories WHERE {condition} AND {newer}"
    return int(connection.execute(query, [*values, memory_id]).get)


def counts_by_day(connection: apsw.Connection, wanted: Filter) -> list[tuple[str, str, int]]:
    """For each local date and kind."""
    condition, values = rows.matching(wanted)
    day = "date(time, 'unixepoch', 'localtime')"
    query = f"SELECT {day}, kind, count(*) FROM memories WHERE {condition} GROUP BY 1, 2"
    return list(connection.execute(query, values))


def ids_about(connection: apsw.Connection, wanted: Filter, files: Sequence[str]) -> frozenset[str]:
    (condition, values), (about, names) = rows.matching(wanted), rows.about_files(files)
    query = f"SELECT id FROM memories JOIN contents USING (row) WHERE {condition} AND {about}"
    return frozenset(one for (one,) in connection.execute(query, values + names))


def ids_starting(connection: apsw.Connection, start: str, limit: int) -> list[str]:
    """Of memories, and of the texts in their histories."""
    former = anchors.former_id(start)
    query = """SELECT id FROM memories WHERE id BETWEEN ?1 AND ?1 || ?3
        UNION SELECT ?1 || substr(name, length(?2) + 1) FROM anchors
        WHERE name BETWEEN ?2 AND ?2 || ?3 LIMIT ?4"""
    return [one for (one,) in connection.execute(query, (start, former, _LAST_CHARACTER, limit))]


def sessions_starting(connection: apsw.Connection, start: str, limit: int) -> list[str]:
    query = """SELECT DISTINCT session FROM memories WHERE session BETWEEN ?1 AND ?1 || ?2
        ORDER BY session LIMIT ?3"""
    return [one for (one,) in connection.execute(query, (start, _LAST_CHARACTER, limit))]
