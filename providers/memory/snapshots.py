"""Copies of memory.db: making, checking and cleaning them. Each call blocks."""

import shutil
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw

from claude_hooks.providers.database import (
    DAMAGED,
    NewerDatabaseError,
    Value,
    connect,
    copy_database,
    migrate,
)
from claude_hooks.providers.memory import rows
from claude_hooks.providers.memory.changes import STALE
from claude_hooks.providers.memory.records import Memory, Revision
from claude_hooks.providers.memory.schema import MIGRATIONS
from claude_hooks.providers.memory.sqlite import extension_path
from claude_hooks.providers.memory.writer import Writer

IsForgotten = Callable[[Memory | Revision, str], bool]

PARTIAL = ".{}.partial"
_PAGE = 1000


class SnapshotError(Exception):
    """The file is damaged, or no memory database."""


def take(database: Path, target: Path) -> int:
    """Returns the number of memories. `target` appears only once it has been verified."""
    partial = target.with_name(PARTIAL.format(target.name))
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
    snapshot: Path, scratch: Path, is_forgotten: IsForgotten, mask: Callable[[Memory], Memory]
) -> tuple[int, int]:
    """Makes `scratch` a verified, current copy without what has been forgotten or masked since.

    Returns how many memories it holds, and how many were left out.
    """
    _copy(snapshot, scratch)
    with _opened(scratch) as connection:
        _verify(connection)
        migrate(connection, "memory", MIGRATIONS)
        _rewrite(connection, [one.id for one in _memories(connection) if mask(one) != one], mask)
        before = _count(connection)
        _erase(connection, _forgotten(_memories(connection), is_forgotten))
        return _count(connection), before - _count(connection)


def carry_over(database: Path, scratch: Path, settings: Sequence[str]) -> None:
    """Gives a copy that is to replace the database what an earlier state must not undo.

    Those are these settings, and the erasures that back ends may have yet to be told of.
    """
    names, values = rows.among("name", settings)
    erased = """SELECT id FROM present.changes
        WHERE erased AND id NOT IN (SELECT id FROM main.memories)"""
    with _opened(scratch) as connection:
        connection.execute("ATTACH ? AS present", (str(database),))
        with connection:
            connection.execute(
                f"""REPLACE INTO main.settings SELECT * FROM present.settings WHERE {names};
                REPLACE INTO main.changes (id, erased) SELECT id, 1 FROM ({erased});
                REPLACE INTO main.copies SELECT backend, id, {STALE}, digest, version
                FROM present.copies WHERE id IN ({erased})""",
                values,
            )


def salvage(damaged: Path, scratch: Path) -> Generator[Memory, None, None]:
    """Each memory that can still be read, one by one, so that a bad page costs only its own."""
    _copy(damaged, scratch)
    with _opened(scratch) as connection:
        last = connection.execute("SELECT seq FROM sqlite_sequence WHERE name = 'memories'").get
        for row in range(1, (last or 0) + 1):
            with suppress(*DAMAGED, ValueError, TypeError):
                yield from rows.select(connection, "row = ?", [row]).values()


def count(snapshot: Path) -> int:
    """A quick look, which finds a truncated file but not every damaged page."""
    with _opened(snapshot) as connection:
        return _count(connection)


def pages(snapshot: Path, condition: str, values: Sequence[Value]) -> Iterator[list[Memory]]:
    """The memories whose rows meet the condition."""
    with _opened(snapshot) as connection:
        migrate(connection, "memory", MIGRATIONS)
        query = f"SELECT row FROM memories WHERE {condition}"
        found = [row for (row,) in connection.execute(query, values)]
        for start in range(0, len(found), _PAGE):
            page = rows.select(connection, *rows.among("row", found[start : start + _PAGE]))
            yield list(page.values())


def erase(
    snapshot: Path,
    holders: tuple[str, Sequence[Value]],
    is_meant: Callable[[Memory | Revision], bool],
) -> None:
    """Texts of the memories whose rows meet the condition `holders`."""
    with _opened(snapshot) as connection:
        migrate(connection, "memory", MIGRATIONS)
        found = rows.select(connection, *holders).values()
        _erase(connection, {one.id for m in found for one in m.versions() if is_meant(one)})


def rewrite(
    snapshot: Path, holders: tuple[str, Sequence[Value]], how: Callable[[Memory], Memory]
) -> None:
    """The memories whose rows meet the condition `holders`."""
    with _opened(snapshot) as connection:
        migrate(connection, "memory", MIGRATIONS)
        _rewrite(connection, [one.id for one in rows.select(connection, *holders).values()], how)


def _rewrite(connection: apsw.Connection, ids: list[str], how: Callable[[Memory], Memory]) -> None:
    with connection:
        writer = Writer(connection)
        writer.rewrite(ids, how)
        writer.indexer.flush()


def _copy(database: Path, target: Path) -> None:
    for suffix in ("", "-wal"):
        if Path(f"{database}{suffix}").exists():
            shutil.copyfile(f"{database}{suffix}", f"{target}{suffix}")


def _memories(connection: apsw.Connection) -> Iterator[Memory]:
    last = 0
    while page := rows.select(connection, "row > ? ORDER BY row LIMIT ?", [last, _PAGE]):
        yield from page.values()
        last = max(page)


def _forgotten(memories: Iterable[Memory], is_forgotten: IsForgotten) -> set[str]:
    return {one.id for m in memories for one in m.versions() if is_forgotten(one, m.project)}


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
