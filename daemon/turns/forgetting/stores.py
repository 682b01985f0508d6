"""Ready-made kinds of store, so that a feature only says what its pieces are."""

import asyncio
import dataclasses
import hashlib
import json
import threading
from collections.abc import (
    AsyncIterator,
    Callable,
    Collection,
    Hashable,
    Iterable,
    Iterator,
    Sequence,
)
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import apsw
import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text, write_atomically
from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.client.common.redaction.known import SHORTEST
from claude_hooks.daemon.core.kept_text import Hint, Masked, Piece, RemainingCopy, Store
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.turns.forgetting.rewriting import is_sound, masked_stored
from claude_hooks.daemon.workspace import project_folders
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.database import Database

Row = dict[str, Any]

_PAGE = 500
_UNREADABLE = (ValueError, KeyError, TypeError, UserError, msgspec.MsgspecError)


def text_in(value: object, without: Collection[str] = ()) -> str:
    """Every string in a record, decoded. `without` names the fields that are nobody's words."""
    return "\n".join(filter(None, _strings(value, without)))


def _strings(value: object, without: Collection[str]) -> Iterator[str]:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value, parse_int=str, parse_float=str)
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in without:
                yield from _strings([key, item], without)
    elif isinstance(value, list | tuple | set):
        for item in value:
            yield from _strings(item, without)
    else:
        for name in _fields_of(value):
            if name not in without:
                yield from _strings(getattr(value, name), without)


def _fields_of(value: object) -> Iterable[str]:
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    return getattr(value, "__struct_fields__", ())


class RowStore:
    """A table with a piece for each row. `read` gets the row by column, and may pass it over."""

    def __init__(
        self,
        label: str,
        table: str,
        read: Callable[[Row], Piece | None],
        file: str = "state.db",
        database: Callable[[Runtime], Database] = lambda runtime: runtime.database,
    ) -> None:
        self.label, self.places = label, [f"{file}:{table}"]
        self._table, self._read, self._database = table, read, database

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        database, last = self._database(runtime), 0
        if not database.path.exists():
            return
        while rows := await database.run(self._rows_after, last):
            yield await asyncio.to_thread(self._pieces_of, rows)
            last = rows[-1]["row_id"]

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        database = self._database(runtime)
        if pieces:
            await database.query(
                f"DELETE FROM {self._table} WHERE rowid IN (SELECT value FROM json_each(?))",
                json.dumps([piece.key for piece in pieces]),
            )
        if database is runtime.database:
            return []  # it has many stores, and is scrubbed once when all are done
        # Even with none: the journal may hold a row that was deleted in the ordinary way.
        return await scrub(database) if database.path.exists() else []

    async def mask(self, runtime: Runtime, pieces: Sequence[Piece], secret: ExactText) -> Masked:
        def rewrite(connection: apsw.Connection) -> list[Piece]:
            return [one for one in pieces if not self._mask_row(connection, one, secret)]

        return Masked(left=await self._database(runtime).run(rewrite) if pieces else ())

    def _mask_row(self, connection: apsw.Connection, piece: Piece, secret: ExactText) -> bool:
        """False if it would not be sound afterwards."""
        number = cast(int, piece.key)
        for row in self._rows_after(connection, number - 1, 1):
            if row["row_id"] != number:
                break  # it has gone since
            try:
                before = list(filter(None, [self._read(row)]))
                new = {name: masked_stored(value, secret, before) for name, value in row.items()}
                if not is_sound(before, list(filter(None, [self._read(new)])), secret):
                    return False
                if changed := {name: value for name, value in new.items() if value != row[name]}:
                    columns = ", ".join(f'"{name}" = ?' for name in changed)
                    update = f"UPDATE {self._table} SET {columns} WHERE rowid = ?"
                    connection.execute(update, [*changed.values(), number])
            except (*_UNREADABLE, apsw.ConstraintError):
                return False
        return True

    def _rows_after(self, connection: apsw.Connection, last: int, most: int = _PAGE) -> list[Row]:
        if not connection.table_exists("main", self._table):
            return []
        query = f"SELECT rowid AS row_id, * FROM {self._table} WHERE rowid > ? ORDER BY 1 LIMIT ?"
        cursor = connection.execute(query, (last, most))
        return [dict(zip((c[0] for c in cursor.description), row, strict=True)) for row in cursor]

    def _pieces_of(self, rows: list[Row]) -> list[Piece]:
        pieces = []
        for row in rows:
            try:
                piece = self._read(row)
            except _UNREADABLE:
                piece = Piece(text=text_in(list(row.values())))
            if piece:
                piece.key = row["row_id"]
                pieces.append(piece)
        return pieces


class JobStore(RowStore):
    """The waiting jobs of a kind whose payload holds text."""

    def __init__(self, kind: str, payload: Any, read: Callable[[Any], Piece | None]) -> None:
        def read_row(row: Row) -> Piece | None:
            if row["kind"] != kind:
                return None
            return read(msgspec.json.decode(row["payload"], type=payload))

        super().__init__("waiting jobs", "jobs", read_row)
        self.places = [f"job:{kind}"]


class FileStore:
    """The files that match a pattern. `read` gives a file's pieces, and blocks.

    A file goes whole with any of its pieces, unless `rewrite` can leave their keys out. One that
    cannot be understood is a single piece of plain text. `rendering` is the suffix of a file beside
    it that shows the same.
    """

    def __init__(
        self,
        label: str,
        pattern: str,
        read: Callable[[Path], Iterable[Piece]],
        rewrite: Callable[[Path, set[Any]], None] | None = None,
        rendering: str = "",
    ) -> None:
        self.label, self.places = label, [pattern]
        if rendering:
            self.places.append(Path(pattern).with_suffix(rendering).as_posix())
        self._read, self._rewrite, self._rendering = read, rewrite, rendering

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        root = runtime.state.root
        paths = await asyncio.to_thread(lambda: sorted(root.glob(self.places[0])))
        projects = await _projects_by_folder(runtime) if paths else {}
        for start in range(0, len(paths), _PAGE):
            yield await asyncio.to_thread(self._pieces_of, paths[start : start + _PAGE], projects)

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        by_file: dict[Path, set[Hashable]] = {}
        for piece in pieces:
            path, key = cast(tuple[Path, Hashable], piece.key)
            by_file.setdefault(path, set()).add(key)
        copies = []
        for path, keys in by_file.items():
            try:
                await asyncio.to_thread(self._remove, path, keys)
            except FileNotFoundError:
                continue
            except OSError as error:
                copies.append(_unchanged(path, error))
        return copies

    async def mask(self, runtime: Runtime, pieces: Sequence[Piece], secret: ExactText) -> Masked:
        by_file: dict[Path, list[Piece]] = {}
        for piece in pieces:
            by_file.setdefault(cast(tuple[Path, Hashable], piece.key)[0], []).append(piece)
        left, copies = [], []
        for path, held in by_file.items():
            try:
                if not await asyncio.to_thread(self._mask_file, path, secret):
                    left += held
            except FileNotFoundError:
                continue
            except OSError as error:
                copies.append(_unchanged(path, error))
        return Masked(left=left, copies=copies)

    def _mask_file(self, path: Path, secret: ExactText) -> bool:
        """False if it would not be sound afterwards, or if it is named after the secret."""
        letters = _letters_of(secret.spellings[0])
        if secret.is_in(path.name) or (
            len(letters) >= SHORTEST and letters in _letters_of(path.stem)
        ):
            return False
        trial = path.with_name(f".{path.name}.masked.tmp")
        try:
            before = list(self._read(path))
            write_atomically(trial, masked_stored(read_text(path), secret, before).encode())
            if not is_sound(before, list(self._read(trial)), secret):
                return False
            # The rendering first: after a crash, only the file itself would be searched again.
            if self._rendering and (shown := path.with_suffix(self._rendering)).exists():
                write_atomically(shown, secret.masked(read_text(shown, "replace")).encode())
            write_atomically(path, trial.read_bytes())
        except _UNREADABLE:
            return False
        finally:
            trial.unlink(missing_ok=True)
        return True

    def _pieces_of(self, paths: list[Path], projects: dict[Path, str]) -> list[Piece]:
        pieces = []
        for path in paths:
            with suppress(FileNotFoundError):
                try:
                    found = list(self._read(path))
                except _UNREADABLE:
                    found = whole_file(path)
                for piece in found:
                    piece.key = path, piece.key
                    piece.project = piece.project or projects.get(path.parents[1], "")
                pieces += found
        return pieces

    def _remove(self, path: Path, keys: set[Hashable]) -> None:
        if self._rewrite and None not in keys:
            self._rewrite(path, keys)
            return
        if self._rendering:
            path.with_suffix(self._rendering).unlink(missing_ok=True)
        path.unlink()


class LineStore(FileStore):
    """Files with a piece for each line. Whoever else writes to them holds `lock`."""

    def __init__(self, label: str, pattern: str, read: Callable[[str], Piece]) -> None:
        super().__init__(label, pattern, self._lines, self._without)
        self.lock = threading.Lock()
        self._read_line = read

    def _lines(self, path: Path) -> Iterator[Piece]:
        for line in filter(str.strip, read_text(path, "replace").split("\n")):
            piece = self._piece_of(line)
            piece.key = digest_of(line)
            yield piece

    def _piece_of(self, line: str) -> Piece:
        try:
            return self._read_line(line)
        except _UNREADABLE:
            return Piece(text=line)

    def _mask_file(self, path: Path, secret: ExactText) -> bool:
        def masked(line: str) -> str:
            if not secret.is_in((piece := self._piece_of(line)).text):
                return line
            is_a_record = path.suffix == ".jsonl"  # any other line is the user's text as it stands
            return masked_stored(line, secret, [piece]) if is_a_record else secret.masked(line)

        with self.lock:
            lines = read_text(path, "replace").split("\n")
            write_atomically(path, "\n".join(map(masked, lines)).encode())
        return True

    def _without(self, path: Path, keys: set[str]) -> None:
        with self.lock:
            lines = read_text(path, "replace").split("\n")
            kept = "\n".join(line for line in lines if digest_of(line) not in keys)
            if kept.strip():
                write_atomically(path, kept.encode())
            else:
                path.unlink()


class Held:
    """What the daemon holds in its memory. `places` are any files that mirror it."""

    def __init__(
        self,
        label: str,
        read: Callable[[Runtime], Iterable[Piece]],
        drop: Callable[[Runtime, set[Any]], None],
        places: Sequence[str] = (),
    ) -> None:
        self.label, self.places, self._read, self._drop = label, places, read, drop

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        yield list(self._read(runtime))

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        self._drop(runtime, {piece.key for piece in pieces})
        return []


class OnlyRemoved:
    """For a ready-made store whose pieces must not be rewritten, or are of no use once masked."""

    def __init__(self, store: Store) -> None:
        self.label, self.places, self._store = store.label, store.places, store

    def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        return self._store.pieces(runtime, hint)

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> Iterable[RemainingCopy]:
        return await self._store.remove(runtime, pieces)


def _unchanged(path: Path, error: OSError) -> RemainingCopy:
    return RemainingCopy(str(path), f"it could not be changed ({error.strerror})")


def _letters_of(text: str) -> str:
    """All that a name which is made from a text may keep of it."""
    return "".join(filter(str.isalpha, text)).lower()


def whole_file(path: Path) -> list[Piece]:
    return [Piece(text=text_in(read_text(path, "replace")))]


def digest_of(line: str) -> str:
    return hashlib.sha256(line.strip().encode(errors="replace")).hexdigest()[:16]


async def scrub(database: Database) -> list[RemainingCopy]:
    """Deleted rows stay in a database's journal until then."""
    if await database.scrub():
        return []
    return [RemainingCopy(f"{database.path}-wal", "a journal that another program has open")]


async def _projects_by_folder(runtime: Runtime) -> dict[Path, str]:
    projects, root = runtime.service(Projects), project_folders.root(runtime)
    by_folder = {}
    for key in (GLOBAL, *await projects.known()):
        for name in (key, *(await projects.named(key)).aliases):
            by_folder[root / project_folders.file_name(name)] = key
    return by_folder
