"""Where each line lies in the folder, and what this machine has seen of each memory.

It holds no text, and is made again from the folder if it is lost.
"""

import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import msgspec

from claude_hooks.providers import database
from claude_hooks.providers.backends.folder import damage, entries
from claude_hooks.providers.backends.folder.entries import Entry

_MIGRATIONS = [
    database.Migration(
        "the folder's index",
        """
        CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
        -- `read` is how far its lines are whole, and `checksum` is of those bytes.
        CREATE TABLE files (name TEXT PRIMARY KEY, stamp TEXT, size INTEGER, read INTEGER,
            checksum INTEGER, damaged INTEGER, newer INTEGER) WITHOUT ROWID;
        CREATE TABLE lines (file TEXT, start INTEGER, length INTEGER, checksum INTEGER,
            torn INTEGER, header BLOB, id TEXT, project INTEGER, spent INTEGER DEFAULT 0,
            PRIMARY KEY (file, start)) WITHOUT ROWID;
        CREATE INDEX lines_by_id ON lines (id);
        CREATE INDEX lines_by_project ON lines (project);
        -- Each id's latest news, numbered in the order in which it reached this machine.
        CREATE TABLE arrivals (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE);
        CREATE TABLE untidy (id TEXT PRIMARY KEY) WITHOUT ROWID;
        CREATE TABLE known (id TEXT PRIMARY KEY, header BLOB, digest BLOB, own INTEGER,
            signed INTEGER) WITHOUT ROWID;
        """,
    )
]


class Line(NamedTuple):
    file: str
    start: int
    length: int
    checksum: int
    torn: bool
    header: Entry


class Known(NamedTuple):
    """A memory as this machine last took or wrote it."""

    header: Entry
    digest: bytes | None
    own: bool  # it holds a change of this machine's, which nobody else would send again
    signed: bool  # it names its author, which its digest leaves out


class File(NamedTuple):
    stamp: str = ""
    size: int = 0
    read: int = 0
    checksum: int = 0
    damaged: int = 0  # lines
    newer: int = 0


class Index:
    def __init__(self, path: Path | None) -> None:
        self.connection = database.connect(path) if path else apsw.Connection(":memory:")
        self._execute = self.connection.execute
        try:
            database.migrate(self.connection, "folder", _MIGRATIONS)
        except BaseException:
            self.connection.close()
            raise

    def setting(self, name: str, default: Any = "") -> Any:
        stored = self._execute("SELECT value FROM settings WHERE name = ?", (name,)).get
        return json.loads(stored) if stored else default

    def save(self, **settings: object) -> None:
        for name, value in settings.items():
            self._execute("REPLACE INTO settings VALUES (?, ?)", (name, json.dumps(value)))

    def clear(self) -> None:
        for table in ("files", "lines", "arrivals", "untidy", "known"):
            self._execute(f"DELETE FROM {table}")

    def files(self) -> dict[str, File]:
        return {name: File(*rest) for name, *rest in self._execute("SELECT * FROM files")}

    def damaged_files(self) -> list[str]:
        """With those whose last line has no ending."""
        query = "SELECT name FROM files WHERE damaged OR read < size"
        return [name for (name,) in self._execute(query)]

    def note_file(self, name: str, stamp: str, data: bytes) -> list[str]:
        """Returns the ids whose lines have come or gone. What was only appended to is quick."""
        stored = self._execute("SELECT * FROM files WHERE name = ?", (name,)).get
        file = File(*stored[1:]) if stored else File()
        if zlib.crc32(data[: file.read]) != file.checksum:
            file = File()
        drop = "DELETE FROM lines WHERE file = ? AND start >= ? RETURNING id, checksum"
        before, after = set(self._execute(drop, (name, file.read))), []
        read, damaged, newer = data.rfind(b"\n") + 1, file.damaged, file.newer
        for start, line in entries.lines_of(data, file.read):
            is_whole = start < read  # else the rest of it may yet come
            try:
                entry = entries.decode(line)
            except entries.NewerFormatError:
                newer += is_whole
                continue
            damaged += is_whole and entry is None
            text = line if entry else damage.parts_of(line)[0]
            if header := entry or entries.header_of_torn(text):
                project = zlib.crc32(header.memory.project.encode()) if header.memory else None
                place = name, start, len(text), zlib.crc32(text), entry is None
                self._execute(
                    "INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)",
                    (*place, msgspec.json.encode(header.header()), header.id, project),
                )
                after.append((header.id, zlib.crc32(text)))
        file = File(stamp, len(data), read, zlib.crc32(data[:read]), damaged, newer)
        self._execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", (name, *file))
        self.mark_untidy(one for one, _ in after)
        changed = [line for line in after if line not in before] + sorted(before.difference(after))
        return list(dict.fromkeys(one for one, _ in changed))

    def drop_file(self, name: str) -> list[str]:
        ids = self.note_file(name, "", b"")
        self._execute("DELETE FROM files WHERE name = ?", (name,))
        return ids

    def doubt_file(self, name: str) -> None:
        self._execute("UPDATE files SET stamp = '' WHERE name = ?", (name,))

    def lines_of(self, memory_id: str) -> list[Line]:
        return self._lines("id = ?", memory_id)

    def lines_in(self, name: str, *, spent: bool) -> list[Line]:
        return self._lines("file = ? AND spent = ?", name, spent)

    def mark_spent(self, line: Line, spent: bool) -> None:
        self._execute("UPDATE lines SET spent = ? WHERE file = ? AND start = ?", (spent, *line[:2]))

    def spent_bytes(self, name: str) -> int:
        query = "SELECT total(length + 1) FROM lines WHERE file = ? AND spent"
        return int(self._execute(query, (name,)).get)

    def ids_in(self, projects: Iterable[str] | None) -> list[str]:
        """With a few of other projects, perhaps."""
        if projects is None:
            return [one for (one,) in self._execute("SELECT id FROM arrivals")]
        marks = json.dumps([zlib.crc32(one.encode()) for one in projects])
        query = "SELECT DISTINCT id FROM lines WHERE project IN (SELECT value FROM json_each(?))"
        return [one for (one,) in self._execute(query, (marks,))]

    def announce(self, ids: Iterable[str]) -> None:
        for one in ids:
            self._execute("REPLACE INTO arrivals (id) VALUES (?)", (one,))

    def head(self) -> int:
        return int(self._execute("SELECT ifnull(max(number), 0) FROM arrivals").get)

    def number_of(self, memory_id: str) -> int:
        return int(self._execute("SELECT number FROM arrivals WHERE id = ?", (memory_id,)).get or 0)

    def arrivals(self, after: int, limit: int) -> list[Any]:
        """Numbers and ids."""
        query = "SELECT number, id FROM arrivals WHERE number > ? ORDER BY number LIMIT ?"
        return self._execute(query, (after, limit)).fetchall()

    def untidy(self) -> list[str]:
        return [one for (one,) in self._execute("SELECT id FROM untidy")]

    def mark_untidy(self, ids: Iterable[str]) -> None:
        """A memory's only line can be neither outdated nor a repeat."""
        several = "INSERT OR IGNORE INTO untidy SELECT ?1 FROM lines WHERE id = ?1 LIMIT 1 OFFSET 1"
        for one in ids:
            self._execute(several, (one,))

    def mark_tidy(self, memory_id: str) -> None:
        self._execute("DELETE FROM untidy WHERE id = ?", (memory_id,))

    def known(self, memory_id: str) -> Known | None:
        query = "SELECT header, digest, own, signed FROM known WHERE id = ?"
        if not (found := self._execute(query, (memory_id,)).get):
            return None
        return Known(msgspec.json.decode(found[0], type=Entry), found[1], *map(bool, found[2:]))

    def note_known(self, known: Known) -> None:
        header = msgspec.json.encode(known.header)
        self._execute(
            "REPLACE INTO known VALUES (?, ?, ?, ?, ?)",
            (known.header.id, header, known.digest, known.own, known.signed),
        )

    def _lines(self, condition: str, *values: database.Value) -> list[Line]:
        query = f"""SELECT file, start, length, checksum, torn, header FROM lines
            WHERE {condition} ORDER BY file, start"""
        return [
            Line(file, start, length, checksum, bool(torn), msgspec.json.decode(header, type=Entry))
            for file, start, length, checksum, torn, header in self._execute(query, values)
        ]
