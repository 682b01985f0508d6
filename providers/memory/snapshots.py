"""Copies of memory.db: making, checking and cleaning them. Each call blocks."""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from ..database import DAMAGED, NewerDatabaseError, connect, copy_database, migrate
from . import rows
from .records import Memory, Revision
from .schema import MIGRATIONS
from .sqlite import extension_path
from .writing import Writer

_PAGE = 1000


class SnapshotError(Exception):
    """The file is damaged, or no memory database."""


def take(database: Path, target: Path) -> int:
    """Returns the number of memories. `target` appears only once it has been verified."""
    partial = target.with_name(f".{target.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(0o600)
        with closing(connect(database)) as source, closing(apsw.Connection(str(partial))) as copy:
            copy_database(source, copy)
        with _opened(partial) as copy:
            count = _verify(copy)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return count


def prepare(
    snapshot: Path, scratch: Path, is_forgotten: Callable[[Memory | Revision, str], bool]
) -> tuple[int, int]:
    """Makes `scratch` a verified, current copy without what has been forgotten since.

    Returns how many memories it holds, and how many were left out.
    """
    for suffix in ("", "-wal"):
        if Path(f"{snapshot}{suffix}").exists():
            shutil.copyfile(f"{snapshot}{suffix}", f"{scratch}{suffix}")
    with _opened(scratch) as connection:
        before = _verify(connection)
        migrate(connection, "memory", MIGRATIONS)
        forgotten, last = set[str](), 0
        while page := rows.select(connection, "row > ? ORDER BY row LIMIT ?", [last, _PAGE]):
            for memory in page.values():
                forgotten |= {
                    one.id for one in memory.versions() if is_forgotten(one, memory.project)
                }
            last = max(page)
        _erase(connection, forgotten)
        return _count(connection), before - _count(connection)


def erase(snapshot: Path, ids: Collection[str]) -> None:
    with _opened(snapshot) as connection:
        migrate(connection, "memory", MIGRATIONS)
        _erase(connection, ids)


def _erase(connection: apsw.Connection, ids: Collection[str]) -> None:
    with connection:
        writer = Writer(connection)
        writer.erase(ids)
        writer.indexer.flush()


@contextmanager
def _opened(path: Path) -> Iterator[apsw.Connection]:
    try:
        with closing(connect(path, [extension_path()])) as connection:
            yield connection
    except DAMAGED as error:
        raise SnapshotError(f"it is damaged or no database ({error})") from None
    except NewerDatabaseError:
        raise SnapshotError("a newer claude-hooks wrote it; install that version") from None


def _verify(connection: apsw.Connection) -> int:
    if (verdict := connection.execute("PRAGMA integrity_check(1)").get) != "ok":
        raise SnapshotError(f"it is damaged ({' '.join(verdict.split())[:100]})")
    if not all(connection.table_exists("main", name) for name in ("migrations", "contents")):
        raise SnapshotError("it is no backup of claude-hooks' memory")
    return _count(connection)


def _count(connection: apsw.Connection) -> int:
    return int(connection.execute("SELECT count(*) FROM memories").get)
