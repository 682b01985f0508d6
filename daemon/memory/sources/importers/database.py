"""Reading another program's SQLite file without leaving a trace beside it. Blocks."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import apsw

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import file_stamp
from claude_hooks.daemon.memory.sources.importers.reader import Row

_JOURNALS = ("-wal", "-journal")
_TRIES = 5


class Foreign:
    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
        plain = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage"
        self.tables: list[str] = [name for (name,) in connection.execute(plain)]

    def columns(self, table: str) -> list[str]:
        query = "SELECT name FROM pragma_table_info(?)"
        return [name for (name,) in self._connection.execute(query, (table,))]

    def rows(self, table: str) -> Iterator[Row]:
        """None if there is no such table. Text that is not UTF-8 does not end the reading."""
        if table in self.tables:
            names = self.columns(table)
            chosen = ", ".join(f"CAST({quoted(name)} AS BLOB)" for name in names)
            encoding = self._connection.pragma("encoding")
            for row in self._connection.execute(f"SELECT {chosen} FROM {quoted(table)}"):
                values = ((value or b"").decode(encoding, "replace") for value in row)
                yield dict(zip(names, values, strict=True))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


@contextmanager
def opened(path: Path) -> Iterator[Foreign]:
    """Even a read-only connection writes a -shm file, so a database with a journal is copied."""
    with ExitStack() as stack:
        uri = f"{path.as_uri()}?immutable=1&mode=ro"
        if any(Path(f"{path}{suffix}").exists() for suffix in _JOURNALS):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="claude-hooks-"))
            uri = _copy(path, Path(folder, "copy")).as_uri()
        try:
            flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
            yield Foreign(stack.enter_context(closing(apsw.Connection(uri, flags=flags))))
        except apsw.Error as error:
            raise UserError(f"{path} cannot be read ({error}); try a backup of it") from None


def _copy(path: Path, target: Path) -> Path:
    for _ in range(_TRIES):
        before = file_stamp(path)
        for suffix in ("", *_JOURNALS):
            try:
                shutil.copyfile(f"{path}{suffix}", f"{target}{suffix}")
            except FileNotFoundError:
                Path(f"{target}{suffix}").unlink(missing_ok=True)
        if file_stamp(path) == before:  # else a checkpoint came between the two files
            return target
    raise UserError(f"{path} keeps changing; stop the program that writes it and try again")
