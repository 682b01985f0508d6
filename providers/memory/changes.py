"""What one back end has yet to be sent. The log of changes is its outbox."""

import json
from collections.abc import Collection, Sequence
from typing import Any

import apsw
import msgspec

from claude_hooks.providers.memory import rows, vectors
from claude_hooks.providers.memory.project_limit import is_within
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.vectors import Matrix

STALE = 0  # as a copy's change: it must be sent again
KEPT_AT_HOME = b""  # as a copy's digest: it is gone there, which must not remove it here


class Progress(msgspec.Struct):
    sent: int = 0  # no change up to here is waiting
    # Rows that only `memory migrate` sends, as (after, last). Rows, since a change can renumber.
    withheld: list[tuple[int, int]] = []
    withholding_after: int | None = 0  # None while it is sent what is stored
    address: str = ""  # a digest of where it is
    identity: str = ""  # these three are a shared store's, as far as its changes are taken
    epoch: str = ""
    taken: int = 0
    projects: tuple[str, ...] = ()  # the limit under which `sent` and `taken` were reached


class SentVersion(msgspec.Struct, frozen=True):
    change: int = STALE
    digest: bytes | None = None  # None if it is gone there, or may not have arrived
    version: int = 0  # counts its changes on all machines, so that an old backup's is known as old


class Waiting(msgspec.Struct, frozen=True):
    number: int
    id: str
    memory: Memory | None
    vectors: Matrix | None
    erased: bool
    copy: SentVersion


_WAITING = """FROM changes LEFT JOIN copies ON backend = :backend AND copies.id = changes.id
    WHERE changes.id NOT IN by_others AND number > :after AND ifnull(number > change, EXISTS (
        SELECT 1 FROM memories WHERE id = changes.id AND NOT EXISTS (
            SELECT 1 FROM json_each(:withheld) WHERE row > value ->> 0 AND row <= value ->> 1)))
    AND (:at_home = '[]' OR NOT EXISTS (SELECT 1 FROM memories WHERE id = changes.id
        AND project IN (SELECT value FROM json_each(:at_home))))"""


class ChangeOutbox:
    """For one transaction."""

    def __init__(
        self, connection: apsw.Connection, backend: str, limit: Sequence[str] = ()
    ) -> None:
        """Of the projects outside `limit`, only removals are sent."""
        self._limit = limit
        self._connection, self._execute, self._backend = connection, connection.execute, backend

    def of(self, backend: str) -> "ChangeOutbox":
        return ChangeOutbox(self._connection, backend)

    def progress(self) -> Progress:
        stored = self._execute("SELECT value FROM settings WHERE name = ?", (self._setting,)).get
        return msgspec.json.decode(stored, type=Progress) if stored else Progress()

    def save(self, **fields: object) -> None:
        progress = msgspec.structs.replace(self.progress(), **fields)
        stored = msgspec.json.encode(progress).decode()
        self._execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (self._setting, stored))

    def latest(self) -> int:
        return int(self._execute("SELECT ifnull(max(number), 0) FROM changes").get)

    def set_storing(self, storing: bool) -> None:
        """What came before a back end was first on, or while it took nothing, is withheld."""
        after = self.progress().withholding_after
        last = self._execute("SELECT seq FROM sqlite_sequence WHERE name = 'memories'").get or 0
        if storing and after is not None:
            self.save(withholding_after=None, withheld=[*self.progress().withheld, (after, last)])
        elif not storing and after is None:
            self.save(withholding_after=last)

    def notice_limit(self) -> Progress:
        """What was passed over under another limit may be wanted now."""
        if self.progress().projects != tuple(self._limit):
            self.save(projects=tuple(self._limit), sent=0, taken=0)
        return self.progress()

    def beyond_limit(self) -> dict[str, list[str]]:
        """By project, the ids of the user's own that it holds from before the limit."""
        query = """SELECT key, id FROM memories JOIN projects ON number = project
            JOIN copies USING (id) WHERE backend = ? AND ifnull(length(digest), 1)
            AND id NOT IN by_others AND project IN (SELECT value FROM json_each(?))"""
        found: dict[str, list[str]] = {}
        for project, one in self._execute(query, (self._backend, self._at_home())):
            found.setdefault(project, []).append(one)
        return found

    def keep_at_home(self, memory_id: str, version: int) -> None:
        """It is sent again if the limit is widened."""
        if copy := self.copy_of(memory_id):
            self.note(memory_id, SentVersion(STALE, KEPT_AT_HOME, max(version, copy.version)))

    def send_again(self, ids: Collection[str]) -> None:
        for one in ids:
            if copy := self.copy_of(one):
                self.note(one, SentVersion(STALE, copy.digest, copy.version))

    def count(self, after: int, *, everything: bool) -> int:
        return int(self._execute(f"SELECT count(*) {_WAITING}", self._from(after, everything)).get)

    def waiting(
        self, after: int, limit: int, *, everything: bool, with_vectors: bool
    ) -> list[Waiting]:
        found: list[Any] = self._execute(
            f"""SELECT number, changes.id, erased, ifnull(change, 0), digest, ifnull(version, 0)
            {_WAITING} ORDER BY number LIMIT :limit""",
            self._from(after, everything) | {"limit": limit},
        ).fetchall()
        stored = rows.select(self._connection, *rows.among("id", [row[1] for row in found]))
        memories = {memory.id: memory for memory in stored.values()}
        matrices = {
            memory.id: vectors.of_memory(self._connection, row)
            for row, memory in (stored.items() if with_vectors else ())
        }
        return [
            Waiting(
                number, one, memories.get(one), matrices.get(one), bool(erased), SentVersion(*copy)
            )
            for number, one, erased, *copy in found
        ]

    def copy_of(self, memory_id: str) -> SentVersion | None:
        query = "SELECT change, digest, version FROM copies WHERE backend = ? AND id = ?"
        found = self._execute(query, (self._backend, memory_id)).get
        return SentVersion(*found) if found else None

    def is_erased(self, memory_id: str) -> bool:
        return bool(self._execute("SELECT erased FROM changes WHERE id = ?", (memory_id,)).get)

    def left_behind(self, ids: Sequence[str]) -> bool:
        """Whether one of its earlier stores holds any."""
        condition, values = rows.among("id", ids)
        query = f"SELECT 1 FROM copies WHERE backend GLOB ? AND {condition} LIMIT 1"
        return bool(self._execute(query, [f"{self._backend}@*", *values]).get)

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
            "INSERT OR IGNORE INTO copies SELECT ?, value, ?, NULL, 0 FROM json_each(?)",
            (self._backend, STALE, json.dumps(list(ids))),
        )

    def note(self, memory_id: str, copy: SentVersion) -> None:
        self._execute(
            "INSERT OR REPLACE INTO copies VALUES (?, ?, ?, ?, ?)",
            (self._backend, memory_id, copy.change, copy.digest, copy.version),
        )
        if copy.change == STALE and (number := self.change_of(memory_id)):
            self.save(sent=min(self.progress().sent, number - 1))

    def stale(self) -> list[str]:
        query = "SELECT id FROM copies WHERE backend = ? AND change = ?"
        return [one for (one,) in self._execute(query, (self._backend, STALE))]

    def doubt(self, ids: Collection[str]) -> None:
        for one in ids:
            self.note(one, SentVersion())

    def doubt_all(self) -> None:
        """It may lack anything."""
        self._execute("UPDATE copies SET change = ? WHERE backend = ?", (STALE, self._backend))
        self.save(sent=0)

    def leave(self, store: str) -> None:
        """The next store must not be given this one's memories unasked."""
        held = "SELECT id FROM copies WHERE backend = ?"
        query = f"SELECT ifnull(max(row), 0) FROM memories WHERE id IN ({held})"
        last = self._execute(query, (self._backend,)).get
        self.save(withheld=[*self.progress().withheld, (0, last)])
        self._rename(self._backend, f"{self._backend}@{store}")

    def return_to(self, store: str) -> None:
        self._rename(f"{self._backend}@{store}", self._backend)
        self.save(sent=0)

    def _rename(self, old: str, new: str) -> None:
        self._execute("UPDATE OR REPLACE copies SET backend = ? WHERE backend = ?", (new, old))

    def _from(self, after: int, everything: bool) -> dict[str, Any]:
        withheld = json.dumps([] if everything else self.progress().withheld)
        values = {"backend": self._backend, "after": after, "withheld": withheld}
        return values | {"at_home": self._at_home()}

    def _at_home(self) -> str:
        """The numbers of the projects outside the limit, as JSON."""
        projects = self._execute("SELECT number, key FROM projects") if self._limit else ()
        return json.dumps([number for number, key in projects if not is_within(self._limit, key)])

    @property
    def _setting(self) -> str:
        return f"progress.{self._backend}"
