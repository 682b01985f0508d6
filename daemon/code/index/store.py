"""One work tree's graph in SQLite. It is a cache, which is built again if it cannot be used."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import msgspec

from claude_hooks.daemon.code.index.facts import FileFacts

FORMAT = 4  # raised whenever the tables, or what a reader finds, change

_TABLES = """
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL, fault TEXT NOT NULL,
    is_partial INTEGER NOT NULL,
    external INTEGER DEFAULT 0, ambiguous INTEGER DEFAULT 0, foreign_imports INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS facts (file INTEGER PRIMARY KEY, facts BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS symbols (
    id INTEGER PRIMARY KEY, file INTEGER NOT NULL, qualname TEXT NOT NULL, name TEXT NOT NULL,
    kind TEXT NOT NULL, line INTEGER NOT NULL, doc TEXT NOT NULL, is_async INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS symbols_by_file ON symbols (file);
CREATE INDEX IF NOT EXISTS symbols_by_name ON symbols (name, qualname);
CREATE TABLE IF NOT EXISTS edges (
    file INTEGER, source INTEGER, target INTEGER, kind TEXT, line INTEGER, guess INTEGER,
    PRIMARY KEY (file, source, target, kind)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS edges_by_target ON edges (target, guess);
-- What linking a file looked up elsewhere, as checksums. It is linked again if one changes.
CREATE TABLE IF NOT EXISTS needs (file INTEGER PRIMARY KEY, keys BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
"""
_SYMBOL = """SELECT symbols.id, file, path, qualname, name, kind, line, doc, is_async
    FROM symbols JOIN files ON files.id = file"""


class Symbol(NamedTuple):
    id: int
    file: int
    path: str
    qualname: str  # empty for a module
    name: str
    kind: str
    line: int
    doc: str
    is_async: bool

    @property
    def label(self) -> str:
        return self.qualname or self.path

    @property
    def dotted(self) -> str:
        module = self.path.rpartition(".")[0].removesuffix("/__init__").replace("/", ".")
        return f"{module}.{self.qualname}".rstrip(".")

    def __str__(self) -> str:
        return f"{self.qualname} ({self.path}:{self.line})" if self.qualname else self.path


class Edge(NamedTuple):
    """An edge, seen from one end."""

    other: Symbol
    kind: str  # calls, mentions, imports or inherits
    line: int  # in the source's file
    guess: bool


def symbol_id(path: str, qualname: str) -> int:
    """From its name, so that edges to it stay true when its file is read again."""
    digest = hashlib.blake2b(f"{path}:{qualname}".encode(), digest_size=6).digest()
    return int.from_bytes(digest)


class GraphStore:
    def __init__(self, connection: apsw.Connection) -> None:
        self.connection = connection

    def rows(self, sql: str, *values: Any) -> list[Any]:
        return self.connection.execute(sql, values).fetchall()

    def symbols(self, condition: str = "1", *values: Any) -> list[Symbol]:
        rows = self.rows(f"{_SYMBOL} WHERE {condition} ORDER BY path, line, qualname", *values)
        return list(map(Symbol._make, rows))

    def places(self, condition: str, *values: Any) -> Iterator[tuple[str, str]]:
        """Symbols' paths and qualified names, in no order. Only those that are taken are read."""
        query = "SELECT path, qualname FROM symbols JOIN files ON files.id = file WHERE "
        with closing(self.connection.execute(query + condition, values)) as rows:
            yield from rows

    def by_id(self, ids: Iterable[int]) -> dict[int, Symbol]:
        among = "symbols.id IN (SELECT value FROM json_each(?))"
        return {one.id: one for one in self.symbols(among, msgspec.json.encode(list(ids)).decode())}

    def facts(self, path: str) -> FileFacts | None:
        rows = self.rows("SELECT facts FROM facts JOIN files ON id = file WHERE path = ?", path)
        return msgspec.msgpack.decode(rows[0][0], type=FileFacts) if rows else None

    def incoming(self, symbol: Symbol) -> list[Edge]:
        return self._links("source", "target = ?", symbol.id)

    def outgoing(self, symbol: Symbol) -> list[Edge]:
        return self._links("target", "file = ? AND source = ?", symbol.file, symbol.id)

    def note(self, name: str) -> Any:
        return self.connection.execute("SELECT value FROM notes WHERE name = ?", (name,)).get

    def set_note(self, name: str, value: Any) -> None:
        self.rows("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)

    def _links(self, end: str, condition: str, *values: int) -> list[Edge]:
        rows = self.rows(f"SELECT {end}, kind, line, guess FROM edges WHERE {condition}", *values)
        symbols = self.by_id(row[0] for row in rows)
        links = [Edge(symbols[one], *rest) for one, *rest in rows if one in symbols]
        return sorted(links, key=lambda link: (link.guess, link.other.path, link.line))


def database_in(folder: Path) -> Path:
    return folder / f"graph-{FORMAT}.db"


@contextmanager
def opened(folder: Path, *, create: bool = False) -> Iterator[GraphStore]:
    flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if create else 0)
    with closing(apsw.Connection(str(database_in(folder)), flags)) as connection:
        connection.set_busy_timeout(5000 if create else 0)
        if create:
            connection.pragma("journal_mode", "wal")
            connection.pragma("synchronous", "normal")
            connection.pragma("cache_size", -8000)
            connection.execute(_TABLES)
        yield GraphStore(connection)
