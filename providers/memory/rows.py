"""Reading memories from their tables."""

import json
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

import apsw
import msgspec

from claude_hooks.providers.database import Value
from claude_hooks.providers.memory.records import Filter, Memory, content_hash

_COLUMN_FIELDS = (
    *("id", "text", "kind", "project", "time", "session", "tags", "source"),
    *("pinned", "uses", "used"),
)
_SELECT = """SELECT row, id, text, kind, key, time, session, tags, source, pinned, uses, used,
    details FROM memories JOIN contents USING (row) JOIN projects ON number = project"""


def details_of(memory: Memory) -> bytes:
    """The fields that no query looks at, as JSON."""
    fields = msgspec.structs.asdict(memory).items()
    return msgspec.json.encode({k: v for k, v in fields if v and k not in _COLUMN_FIELDS})


def select(
    connection: apsw.Connection, condition: str, values: Sequence[Value] = ()
) -> dict[int, Memory]:
    """By row."""
    memories = {}
    for row, *columns, details in connection.execute(f"{_SELECT} WHERE {condition}", values):
        fields = dict(zip(_COLUMN_FIELDS, columns, strict=True)) | json.loads(details)
        fields["time"] = datetime.fromtimestamp(fields["time"], UTC)
        if fields["used"] is not None:
            fields["used"] = datetime.fromtimestamp(fields["used"], UTC)
        fields["tags"], fields["pinned"] = json.loads(fields["tags"]), bool(fields["pinned"])
        memories[row] = msgspec.convert(fields, Memory)
    return memories


def among(column: str, values: Sequence[Any]) -> tuple[str, list[Value]]:
    return f"{column} IN (SELECT value FROM json_each(?))", [json.dumps(list(values))]


def with_texts(texts: Sequence[str]) -> tuple[str, list[Value]]:
    return with_hashes([content_hash(text).hex() for text in texts])


def with_hashes(hashes: Sequence[str]) -> tuple[str, list[Value]]:
    return "hash IN (SELECT unhex(value) FROM json_each(?))", [json.dumps(list(hashes))]


def anchored(names: Sequence[str]) -> tuple[str, list[Value]]:
    condition, values = among("name", names)
    return f"row IN (SELECT row FROM anchors WHERE {condition})", values


def mark_anchor(verdict: str) -> str:
    return f"marked:{verdict}"


def marked(verdicts: Sequence[str]) -> tuple[str, list[Value]]:
    return anchored(list(map(mark_anchor, verdicts)))


def about_files(names: Sequence[str]) -> tuple[str, list[Value]]:
    """For `contents`. A name is any run of a path's parts, such as a folder or a file's own."""
    return (
        """EXISTS (SELECT 1 FROM json_each(CAST(details AS TEXT), '$.files') AS file,
        json_each(?) AS name WHERE instr('/' || file.value || '/', '/' || name.value || '/'))""",
        [json.dumps(list(names))],
    )


def matching(wanted: Filter) -> tuple[str, list[Value]]:
    """The filter as a condition on `memories`, with its values."""
    conditions: list[tuple[str, list[Value]]] = [("1", [])]
    if wanted.projects is not None:
        condition, values = among("key", wanted.projects)
        conditions.append((f"project IN (SELECT number FROM projects WHERE {condition})", values))
    if wanted.kinds:
        conditions.append(among("kind", wanted.kinds))
    for tag in wanted.tags:
        conditions.append(("EXISTS (SELECT 1 FROM json_each(tags) WHERE value = ?)", [tag]))
    if wanted.since is not None:
        conditions.append(("time >= ?", [wanted.since]))
    if wanted.session is not None:
        conditions.append(("session = ?", [wanted.session]))
    if wanted.without:
        conditions.append(among("memories.id NOT", sorted(wanted.without)))
    if wanted.among is not None:
        conditions.append(among("memories.id", sorted(wanted.among)))
    if wanted.before is not None:
        conditions.append(("time < ?", [wanted.before]))
    if wanted.pinned:
        conditions.append(("pinned", []))
    if wanted.not_marked:
        condition, values = marked(wanted.not_marked)
        conditions.append((f"NOT {condition}", values))
    return " AND ".join(text for text, _ in conditions), [v for _, vs in conditions for v in vs]


def project_sizes(connection: apsw.Connection, keys: Sequence[str] | None) -> dict[int, int]:
    """By number, of those that hold any memory; `None` means all."""
    condition, values = ("1", []) if keys is None else among("key", keys)
    query = f"SELECT number, size FROM projects WHERE size > 0 AND {condition}"
    return dict(connection.execute(query, values))


def projects_with(connection: apsw.Connection, anchor: str) -> set[str]:
    condition, values = anchored([anchor])
    query = f"SELECT DISTINCT key FROM memories JOIN projects ON number = project WHERE {condition}"
    return {key for (key,) in connection.execute(query, values)}


def projects_of(connection: apsw.Connection, memory_rows: Collection[int]) -> set[str]:
    condition, values = among("row", list(memory_rows))
    query = f"SELECT DISTINCT key FROM memories JOIN projects ON number = project WHERE {condition}"
    return {key for (key,) in connection.execute(query, values)}
