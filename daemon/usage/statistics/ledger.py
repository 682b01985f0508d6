"""usage.db: each request once, and their sums for each quarter of an hour. Runs in the worker."""

import hashlib
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import apsw
import msgspec

from claude_hooks.client.common import optout
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.hosts import known, line_files
from claude_hooks.daemon.hosts.agent import Transcripts
from claude_hooks.daemon.hosts.requests import ApiRequest
from claude_hooks.daemon.usage.requests import from_log, tallies
from claude_hooks.providers.database import Migration, NewerDatabaseError, connect, migrate

# Every time zone's days, and any week's reset, begin on a quarter.
QUARTER = 900
OPTED_OUT = "(opted out)"

_LINES_AT_ONCE = 20_000
_MIGRATIONS = (
    Migration(
        "usage",
        """CREATE TABLE requests (
            id TEXT PRIMARY KEY, quarter INTEGER NOT NULL, request BLOB NOT NULL);
        CREATE INDEX requests_by_quarter ON requests (quarter);
        CREATE TABLE rollups (quarter INTEGER NOT NULL, session TEXT, folder TEXT, agent TEXT,
            model TEXT, effort TEXT, counts BLOB NOT NULL);
        CREATE INDEX rollups_by_quarter ON rollups (quarter);
        CREATE TABLE cursors (path BLOB PRIMARY KEY, opening BLOB NOT NULL, offset INTEGER NOT NULL,
            skipped INTEGER NOT NULL)""",
    ),
    Migration("hosts", "ALTER TABLE rollups ADD COLUMN host TEXT NOT NULL DEFAULT ''"),
)
_writing = threading.Lock()


class UsageRow(NamedTuple):
    quarter: int
    session: str
    folder: str
    agent: str
    model: str
    effort: str
    host: str  # empty for Claude Code
    counts: Counter[str]


_COLUMNS = ", ".join(UsageRow._fields)


class Sources(NamedTuple):
    logs: list[Path]
    # With their hosts, and oldest first, so that a message belongs to the session that made it.
    transcripts: list[tuple[Path, str]]
    marker: str


@contextmanager
def opened(path: Path) -> Iterator[apsw.Connection]:
    try:
        with closing(connect(path)) as connection:
            with _writing:
                migrate(connection, "usage", _MIGRATIONS, path.parent / "backups" / "usage.db")
            yield connection
    except NewerDatabaseError as error:
        raise UserError(str(error)) from None
    except (apsw.CorruptError, apsw.NotADBError):
        raise UserError(
            f"{path} is damaged; move it away, and it is made again from what is left"
        ) from None
    except (apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
        raise UserError(f"{path} cannot be written: {error}") from None


def ingest(path: Path, sources: Sources) -> dict[str, int]:
    counts = Counter(files=0, requests=0, skipped=0, unreadable_files=0)
    with opened(path) as connection, _writing:
        reader = _Reader(connection, sources.marker)
        files: list[tuple[Path, Transcripts | _ProxyLogs]] = [
            *((path, known.named(host).transcripts) for path, host in sources.transcripts),
            *((path, _ProxyLogs()) for path in sources.logs),
        ]
        for path, kind in files:
            try:
                counts.update(reader.read(path, kind))
            except OSError as error:
                counts["unreadable_files"] += not isinstance(error, FileNotFoundError)
    return dict(counts)


def rows_in(connection: apsw.Connection, start: float = 0, end: float = 1e12) -> list[UsageRow]:
    query = f"SELECT {_COLUMNS} FROM rollups WHERE quarter >= ? AND quarter < ? ORDER BY quarter"
    found = connection.execute(query, (start, end))
    return [UsageRow._make([*row[:-1], Counter(msgspec.json.decode(row[-1]))]) for row in found]


def skipped_lines(connection: apsw.Connection) -> int:
    return int(connection.execute("SELECT total(skipped) FROM cursors").get)


class _ProxyLogs(line_files.LineFiles):
    def requests(self, path: Path, offset: int) -> Iterator[tuple[ApiRequest | bool, int]]:
        return line_files.requests_in(line_files.lines_from(path, offset), offset, from_log)


class _Reader:
    def __init__(self, connection: apsw.Connection, marker: str) -> None:
        self._connection = connection
        self._place = cache(lambda folder: _recorded_as(folder, marker))

    def read(self, path: Path, kind: Transcripts | _ProxyLogs) -> Counter[str]:
        """From where it last stopped, unless the file has been replaced."""
        key = hashlib.sha256(os.fsencode(path)).digest()  # the path may name an opted-out folder
        counts = Counter[str]()
        query = "SELECT opening, offset, skipped FROM cursors WHERE path = ?"
        opening, offset, skipped = self._connection.execute(query, (key,)).get or (b"", 0, 0)
        if opening and _digest(kind.beginning(path, offset)) != opening:
            offset = skipped = 0
        lines = kind.requests(path, offset)
        while batch := list(islice(lines, _LINES_AT_ONCE)):
            found = [one for one, _ in batch if isinstance(one, ApiRequest)]
            faults, offset = sum(one is False for one, _ in batch), batch[-1][1]
            skipped += faults
            cursor = key, _digest(kind.beginning(path, offset)), offset, skipped
            with self._connection:
                counts["requests"] += self._store(found)
                self._connection.execute("REPLACE INTO cursors VALUES (?, ?, ?, ?)", cursor)
            counts["files"] = 1
            counts["skipped"] += faults
        return counts

    def _store(self, found: list[ApiRequest]) -> int:
        """Returns how many are new."""
        merged: dict[str, ApiRequest] = {}
        new = 0

        def known_as(name: str) -> ApiRequest | None:
            if name in merged:
                return merged[name]
            query = "SELECT request FROM requests WHERE id = ?"
            stored = self._connection.execute(query, (name,)).get
            return msgspec.json.decode(stored, type=ApiRequest) if stored else None

        for one in found:
            one.folder = self._place(one.folder)
            earlier = known_as(one.id)
            if (own_id := one.id_beside(earlier)) != one.id:
                one.id, earlier = own_id, known_as(own_id)
            merged[one.id] = earlier or one
            merged[one.id].merge(one)
            new += earlier is None
        rows = [
            (r.id, int(r.time // QUARTER * QUARTER), msgspec.json.encode(r))
            for r in merged.values()
        ]
        self._connection.executemany("REPLACE INTO requests VALUES (?, ?, ?)", rows)
        for quarter in {row[1] for row in rows}:
            self._roll_up(quarter)
        return new

    def _roll_up(self, quarter: int) -> None:
        sums: dict[tuple[str, ...], Counter[str]] = {}
        query = "SELECT request FROM requests WHERE quarter = ?"
        found = self._connection.execute(query, (quarter,))
        for one, counts in tallies([msgspec.json.decode(row, type=ApiRequest) for (row,) in found]):
            model = one.model or one.requested
            key = one.session, one.folder, one.agent, model, one.effort, one.host
            sums.setdefault(key, Counter()).update(counts)
        self._connection.execute("DELETE FROM rollups WHERE quarter = ?", (quarter,))
        rows = [(quarter, *key, msgspec.json.encode(counts)) for key, counts in sums.items()]
        insert = f"INSERT INTO rollups ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._connection.executemany(insert, rows)


def _recorded_as(folder: str, marker: str) -> str:
    """Tokens count against the limit wherever they were spent, but such a folder goes unnamed."""
    with suppress(OSError, ValueError):
        if os.path.isabs(folder) and optout.nearest_marker(folder, marker):
            return OPTED_OUT
    return redact(folder)


def _digest(opening: bytes) -> bytes:
    return hashlib.sha256(opening).digest()[:8]
