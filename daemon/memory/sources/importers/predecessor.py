"""The SQLite and pgvector stores of mann1x/claude-hooks. Vectors are made anew."""

import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import closing
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.memory.sources.importers import reader
from claude_hooks.daemon.memory.sources.importers.database import Foreign, opened, quoted
from claude_hooks.daemon.memory.sources.importers.reader import (
    Items,
    Row,
    json_list,
    json_object,
    kind_of,
    time_of,
)
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory

_COLUMNS = {"content", "metadata", "created_at"}
_HEADER = lazy_regex(r"\A# Turn @ (\S+)\s*\n(?:cwd: ([^\n]*)\n)?\s*")
_FILES = lazy_regex(r"^## Files touched\n((?:- .*\n?)+)", re.MULTILINE)
_PAGE = 500
_TABLES = """SELECT table_name::text, array_agg(column_name::text) FROM information_schema.columns
    WHERE table_schema = current_schema() GROUP BY 1 ORDER BY 1"""


def memory_tables(database: Foreign) -> list[str]:
    """The name is a setting, so they are known by their columns."""
    return [
        table
        for table in database.tables
        if set(database.columns(table)) >= _COLUMNS and not table.startswith("kg_")
    ]


def read_sqlite(path: Path) -> Items:
    with opened(path) as database:
        for table in memory_tables(database):
            yield from map(_memory, database.rows(table))
        names: dict[object, str] = {}
        observations = [table for table in database.tables if table.startswith("kg_observations")]
        for table in ("kg_entities", "kg_relations", *observations):
            yield from _graph(table, database.rows(table), names)


async def read_pgvector(dsn: str) -> AsyncGenerator[Items, None]:
    from claude_hooks.providers.backends.postgres.pool import Pool

    with closing(Pool(dsn)) as pool:
        await pool.open()
        async with (
            pool.connection() as connection,
            connection.transaction(isolation="repeatable_read", readonly=True),
        ):
            columns = {table: set(names) for table, names in await connection.fetch(_TABLES)}
            graph = [table for table in columns if table.startswith("kg_")]  # entities sort first
            hashed = _COLUMNS | {"content_hash"}
            stores = [t for t in columns if t not in graph and columns[t] >= hashed]
            if not stores and not graph:
                raise UserError("that database has no table of mann1x/claude-hooks; check the DSN")
            names: dict[object, str] = {}
            for table in stores + graph:
                wanted = ", ".join(map(quoted, columns[table] - {"embedding", "content_tsv"}))
                cursor = await connection.cursor(f"SELECT {wanted} FROM {quoted(table)}")
                while rows := [dict(row) for row in await cursor.fetch(_PAGE)]:
                    yield _graph(table, rows, names) if table in graph else map(_memory, rows)


def _memory(row: Row) -> Memory | reader.Skipped:
    metadata, text = json_object(row["metadata"]), row["content"] or ""
    header = _HEADER.match(text)
    folder = str(metadata.get("cwd") or (header and header[2]) or "")
    listed = _FILES.search(text)
    files = [line[2:].strip("` ") for line in listed[1].splitlines()] if listed else []
    memory = Memory(
        text=text[header.end() :] if header else text,  # the rest has our own turns' layout
        kind=kind_of(metadata.get("observation_type")),
        project=folder,
        time=time_of(metadata.get("stored_at"), row["created_at"], header and header[1]),
        session=str(metadata.get("session_id") or "") or None,
        files=files,
        tags=json_list(metadata.get("tags")),
        metadata=metadata,
    )
    return reader.until(row.get("expires_at"), memory)


def _graph(table: str, rows: Iterable[Row], names: dict[object, str]) -> Items:
    """`names` is filled from the entities, which must come first."""
    for row in rows:
        time = time_of(row.get("created_at"))
        try:
            if table == "kg_entities":
                names[row["id"]] = row["name"]
                memory = reader.entity(row["name"], row["entity_type"], "", time)
            elif table == "kg_relations":
                source, target = names[row["from_entity_id"]], names[row["to_entity_id"]]
                memory = reader.relation(source, row["relation_type"], target, "", time)
            elif "entity_id" in row:
                memory = reader.observation(names[row["entity_id"]], row["content"], "", time)
            else:
                continue  # an index's own table
        except KeyError as error:
            yield reader.Fault(f"{table}, row {row.get('id')}: {error} is missing")
        else:
            memory.metadata = json_object(row.get("metadata"))
            yield memory
