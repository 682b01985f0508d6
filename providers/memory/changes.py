"""What one back end has yet to be sent. The log of changes is its outbox."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import apsw
import msgspec

from . import rows, vectors
from .records import Memory
from .vectors import Matrix

STALE = 0  # as a copy's change: it must be sent again


class Progress(msgspec.Struct):
    began: int = 0  # earlier changes are sent only by `memory migrate`
    sent: int = 0  # nothing up to here is waiting
    epoch: str = ""  # these two are how far a shared store's own changes have been taken
    taken: int = 0
    storing: bool = False
    address: str = ""  # a digest of where the copies are


@dataclass(frozen=True)
class Waiting:
    number: int
    id: str
    memory: Memory | None
    vectors: Matrix | None
    erased: bool
    digest: bytes | None  # of the back end's copy


@dataclass(frozen=True)
class Copy:
    change: int
    digest: bytes | None  # None if it is gone there, or may not have arrived


_WAITING = """FROM changes LEFT JOIN copies ON backend = :backend AND copies.id = changes.id
    WHERE number > :after AND number > ifnull(change, :began)
    AND (change NOTNULL OR EXISTS (SELECT 1 FROM memories WHERE id = changes.id))"""


class Outbox:
    """For one transaction."""

    def __init__(self, connection: apsw.Connection, backend: str) -> None:
        self._connection, self._execute, self._backend = connection, connection.execute, backend

    def of(self, backend: str) -> "Outbox":
        return Outbox(self._connection, backend)

    def progress(self) -> Progress:
        stored = self._execute("SELECT value FROM settings WHERE name = ?", (self._setting,)).get
        return msgspec.json.decode(stored, type=Progress) if stored else Progress()

    def save(self, **fields: int | str) -> None:
        progress = msgspec.structs.replace(self.progress(), **fields)
        stored = msgspec.json.encode(progress).decode()
        self._execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (self._setting, stored))

    def latest(self) -> int:
        return int(self._execute("SELECT ifnull(max(number), 0) FROM changes").get)

    def begin(self, *, storing: bool) -> None:
        """What came before a back end was first on, or while it took nothing, is not sent."""
        if storing and not self.progress().storing:
            self.save(began=self.latest())
        self.save(storing=storing)

    def count(self, after: int, began: int) -> int:
        values = {"backend": self._backend, "after": after, "began": began}
        return int(self._execute(f"SELECT count(*) {_WAITING}", values).get)

    def waiting(self, after: int, began: int, limit: int, *, with_vectors: bool) -> list[Waiting]:
        found = self._execute(
            f"SELECT number, changes.id, erased, digest {_WAITING} ORDER BY number LIMIT :limit",
            {"backend": self._backend, "after": after, "began": began, "limit": limit},
        ).fetchall()
        stored = rows.select(self._connection, *rows.among("id", [row[1] for row in found]))
        memories = {memory.id: memory for memory in stored.values()}
        matrices = {
            memory.id: vectors.of_memory(self._connection, row)
            for row, memory in (stored.items() if with_vectors else ())
        }
        return [
            Waiting(number, one, memories.get(one), matrices.get(one), bool(erased), digest)  # type: ignore[arg-type]
            for number, one, erased, digest in found
        ]

    def copy_of(self, memory_id: str) -> Copy | None:
        query = "SELECT change, digest FROM copies WHERE backend = ? AND id = ?"
        found = self._execute(query, (self._backend, memory_id)).get
        return Copy(*found) if found else None

    def held(self, ids: Sequence[str]) -> list[str]:
        """Those of `ids` that were ever sent to it or taken from it."""
        condition, values = rows.among("id", ids)
        query = f"SELECT id FROM copies WHERE backend = ? AND {condition}"
        return [one for (one,) in self._execute(query, [self._backend, *values])]

    def change_of(self, memory_id: str) -> int:
        return int(self._execute("SELECT number FROM changes WHERE id = ?", (memory_id,)).get or 0)

    def expect(self, ids: Sequence[str]) -> None:
        """Before sending, so that a removal follows even if the answer is lost."""
        self._execute(
            "INSERT OR IGNORE INTO copies SELECT ?, value, ?, NULL FROM json_each(?)",
            (self._backend, STALE, json.dumps(list(ids))),
        )

    def note(self, memory_id: str, change: int, digest: bytes | None) -> None:
        self._execute(
            "INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?)",
            (self._backend, memory_id, change, digest),
        )

    def stale(self, limit: int) -> list[str]:
        query = "SELECT id FROM copies WHERE backend = ? AND change = ? LIMIT ?"
        return [one for (one,) in self._execute(query, (self._backend, STALE, limit))]

    def doubt(self, ids: Collection[str]) -> None:
        for one in ids:
            self.note(one, STALE, None)

    def doubt_all(self) -> None:
        """It may lack anything. They are sent when the log is next read from its start."""
        query = "UPDATE copies SET change = ?, digest = NULL WHERE backend = ?"
        self._execute(query, (STALE, self._backend))

    def disown_all(self) -> None:
        """It is another store, which must not be given the earlier one's memories unasked."""
        self._execute("DELETE FROM copies WHERE backend = ?", (self._backend,))
        self.save(began=max(self.progress().began, self.progress().sent))

    @property
    def _setting(self) -> str:
        return f"progress.{self._backend}"
