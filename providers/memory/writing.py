"""Changing memories. One `Writer` lives for one transaction."""

import json
import secrets
from collections.abc import Iterable
from typing import Literal, NamedTuple

import apsw
import msgspec

from ..database import Value
from . import rows, vectors
from .keywords import Indexer
from .records import Memory, content_hash
from .vectors import Matrix


class Stored(NamedTuple):
    id: str
    outcome: Literal["added", "updated", "known"]


class Writer:
    def __init__(self, connection: apsw.Connection) -> None:
        self.connection = connection
        self.changed: set[int] = set()  # rows
        self.indexer = Indexer(connection)

    def put(self, memory: Memory, matrix: Matrix | None, update: bool) -> Stored:
        """Idempotent on the text within a project; a known `source` is updated if `update`."""
        project = self._project_number(memory.project)
        twin = self._one("hash = ? AND project = ?", content_hash(memory.text), project)
        earlier = self._one("source = ? AND project = ?", memory.source, project)
        if twin:
            if update and earlier and earlier != twin:
                self.delete(earlier[0])
            return Stored(twin[1], "known")
        if earlier and not update:
            return Stored(earlier[1], "known")
        if earlier:
            self.replace(earlier[0], memory)
            return Stored(earlier[1], "updated")
        memory = msgspec.structs.replace(
            memory,
            id=self._free_id(memory.id),
            source=None if self._one("source = ?", memory.source) else memory.source,
        )
        row = self._insert(None, project, memory)
        if matrix is not None:
            vectors.write(self.connection, row, matrix)
        return Stored(memory.id, "added")

    def replace(self, row: int, memory: Memory) -> None:
        """Keeps the row's id, and its vectors if the text is the same."""
        old = rows.select(self.connection, "row = ?", [row])[row]
        matrix = vectors.of_memory(self.connection, row) if old.text == memory.text else None
        self.delete(row)
        memory = msgspec.structs.replace(memory, id=old.id)
        self._insert(row, self._project_number(memory.project), memory)
        if matrix is not None:
            vectors.write(self.connection, row, matrix)

    def delete(self, row: int) -> None:
        project, text = self.connection.execute(
            "SELECT project, text FROM memories JOIN contents USING (row) WHERE row = ?", (row,)
        ).get
        self.indexer.remove(row, project, text)
        vectors.erase(self.connection, row)
        self.connection.execute("DELETE FROM memories WHERE row = ?", (row,))
        self.connection.execute("DELETE FROM contents WHERE row = ?", (row,))
        self.changed.add(row)

    def set_vectors(self, embedded: Iterable[tuple[int, str, Matrix]]) -> None:
        """Passes over a row that has changed or gone since its text was read."""
        for row, text, matrix in embedded:
            if self._one("row = ? AND hash = ?", row, content_hash(text)):
                vectors.write(self.connection, row, matrix)
                self.changed.add(row)

    def move_project(self, source: str, target: str) -> None:
        execute = self.connection.execute
        execute("DELETE FROM projects WHERE key = ? AND size = 0", (target,))
        execute("UPDATE OR IGNORE projects SET key = ? WHERE key = ?", (target, source))
        number = self._project_number(target)
        while batch := rows.select(self.connection, "key = ? LIMIT 500", [source]):
            for row, memory in batch.items():
                if self._one("hash = ? AND project = ?", content_hash(memory.text), number):
                    self.delete(row)
                else:
                    self.replace(row, msgspec.structs.replace(memory, project=target))
        execute("DELETE FROM projects WHERE key = ?", (source,))

    def _insert(self, row: int | None, project: int, memory: Memory) -> int:
        execute = self.connection.execute
        execute(
            """INSERT INTO memories
            (row, id, project, hash, source, kind, time, session, tags, length)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0)""",
            (
                row,
                memory.id,
                project,
                content_hash(memory.text),
                memory.source,
                memory.kind,
                memory.time.timestamp(),
                memory.session,
                json.dumps(memory.tags),
            ),
        )
        row = self.connection.last_insert_rowid()
        execute(
            "INSERT INTO contents VALUES (?, ?, ?)", (row, memory.text, rows.details_of(memory))
        )
        length = self.indexer.add(row, project, memory.text)
        execute("UPDATE memories SET length = ? WHERE row = ?", (length, row))
        self.changed.add(row)
        return row

    def _one(self, condition: str, *values: Value) -> tuple[int, str] | None:
        query = f"SELECT row, id FROM memories WHERE {condition}"
        found: tuple[int, str] | None = self.connection.execute(query, values).get
        return found

    def _free_id(self, wanted: str) -> str:
        while not wanted or self._one("id = ?", wanted):
            wanted = secrets.token_hex(4)
        return wanted

    def _project_number(self, key: str) -> int:
        number = self.connection.execute("SELECT number FROM projects WHERE key = ?", (key,)).get
        if number is None:
            self.connection.execute("INSERT INTO projects (key) VALUES (?)", (key,))
            return self.connection.last_insert_rowid()
        return int(number)
