"""A SQLite connection on a thread of its own, with named, append-only migrations."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import apsw

from claude_hooks.providers.salvage import copy_readable

P = ParamSpec("P")
T = TypeVar("T")

Value = str | int | float | bytes | None

DAMAGED = (apsw.CorruptError, apsw.NotADBError)


class NewerDatabaseError(Exception):
    """The file has been migrated by a later version."""


class Migration(NamedTuple):
    """Once released, a migration is never edited: a change is a new one."""

    name: str
    script: str
    convert: Callable[[apsw.Connection], None] | None = None  # after it, in the same transaction


class Database:
    def __init__(
        self,
        path: Path,
        extensions: Sequence[str] = (),
        on_damage: Callable[[], object] | None = None,
        backup: Path | None = None,
    ) -> None:
        """`backup` gets a copy before tables that exist are migrated."""
        self.path = path
        self._backup = backup
        self._on_damage = on_damage
        self._extensions = extensions
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=path.stem)
        self._connection: apsw.Connection | None = None

    async def run(
        self, work: Callable[Concatenate[apsw.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `work` in one transaction. Once asked for, it runs even if the caller gives up."""

        def transact(connection: apsw.Connection) -> T:
            with connection:
                result = work(connection, *args, **kwargs)
            return result

        return await self.run_bare(transact)

    async def run_bare(self, work: Callable[[apsw.Connection], T]) -> T:
        # Not `shield` around `wrap_future`, which costs each query two more turns of the loop.
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self.submit(work).add_done_callback(partial(_hand_over, answer))
        try:
            return await answer
        except DAMAGED:
            if self._on_damage:
                self._on_damage()
            raise

    def submit(self, work: Callable[[apsw.Connection], T]) -> Future[T]:
        """Queues `work`, from any thread."""
        return self._thread.submit(lambda: work(self._connect()))

    async def query(self, sql: str, *values: Value) -> list[Any]:
        run = self.run if ";" in sql else self.run_bare  # one statement is a transaction already
        return await run(lambda connection: connection.execute(sql, values).fetchall())

    async def migrate(self, owner: str, migrations: Sequence[Migration]) -> None:
        await self.run_bare(lambda connection: migrate(connection, owner, migrations, self._backup))

    async def damage(self) -> str | None:
        """What an integrity check finds wrong, if anything."""
        try:
            (verdict,), *_ = await self.query("PRAGMA quick_check(1)")
        except DAMAGED as error:
            return str(error)
        return None if verdict == "ok" else str(verdict)

    async def scrub(self) -> bool:
        """Empties the journal, which still holds deleted text. False if a reader prevents it."""
        checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)"
        busy, *_ = await self.run_bare(lambda connection: connection.execute(checkpoint).get)
        return not busy

    async def close(self, *, checkpoint: bool = True) -> None:
        """The next use opens the file again."""
        await asyncio.get_running_loop().run_in_executor(self._thread, self._disconnect, checkpoint)

    async def set_aside(self, *, salvage: bool = False) -> Path:
        """Renames the file and its journal, and starts anew with nothing or with what is sound."""

        def rename() -> Path:
            self._disconnect(checkpoint=False)
            kept = self.path.with_name(f"{self.path.name}.set-aside-{time.time_ns() // 10**6}")
            for suffix in ("-wal", "-shm", ""):
                if (part := Path(f"{self.path}{suffix}")).exists():
                    part.rename(f"{kept}{suffix}")
            if salvage:
                copy_readable(kept, self._connect())
            return kept

        return await asyncio.get_running_loop().run_in_executor(self._thread, rename)

    def _connect(self) -> apsw.Connection:
        self._connection = self._connection or connect(self.path, self._extensions)
        return self._connection

    def _disconnect(self, checkpoint: bool) -> None:
        """A checkpoint writes the journal into the file."""
        if self._connection:
            self._connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(not checkpoint))
            self._connection.close()
            self._connection = None


def _hand_over(answer: asyncio.Future[T], done: Future[T]) -> None:
    def settle() -> None:
        if answer.cancelled():
            return
        if (error := done.exception()) is not None:
            answer.set_exception(error)
        else:
            answer.set_result(done.result())

    with suppress(RuntimeError):  # the loop has closed
        answer.get_loop().call_soon_threadsafe(settle)


def connect(path: Path, extensions: Sequence[str] = ()) -> apsw.Connection:
    connection = apsw.Connection(str(path))
    try:
        connection.set_busy_timeout(5000)
        connection.enable_load_extension(True)
        for extension in extensions:
            connection.load_extension(extension)
        connection.enable_load_extension(False)
        connection.pragma("journal_mode", "wal")
        # A commit then survives any crash of ours; a power cut can cost the last few.
        connection.pragma("synchronous", "normal")
        connection.pragma("secure_delete", "on")
        connection.pragma("journal_size_limit", 8 << 20)
    except BaseException:
        connection.close()
        raise
    return connection


def copy_database(source: apsw.Connection, target: apsw.Connection) -> None:
    """In one step, and so from one snapshot of the source, whose writers carry on meanwhile."""
    with target.backup("main", source, "main") as backup:
        backup.step()


def _back_up(connection: apsw.Connection, target: Path) -> None:
    target.parent.mkdir(mode=0o700, exist_ok=True)
    unfinished = target.with_name(f".{target.name}.partial")
    try:
        with closing(apsw.Connection(str(unfinished))) as copy:
            copy_database(connection, copy)
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


def migrate(
    connection: apsw.Connection,
    owner: str,
    migrations: Sequence[Migration],
    backup: Path | None = None,
) -> None:
    connection.execute(
        "CREATE TABLE IF NOT EXISTS migrations (owner TEXT, name TEXT, PRIMARY KEY (owner, name))"
    )
    rows = connection.execute("SELECT name FROM migrations WHERE owner = ?", (owner,))
    applied = {name for (name,) in rows}
    if applied - {migration.name for migration in migrations}:
        raise NewerDatabaseError(
            f"{connection.filename} was written by a newer claude-hooks; install that version again"
        )
    if backup and 0 < len(applied) < len(migrations):
        _back_up(connection, backup)
    for migration in migrations:
        if migration.name not in applied:
            with connection:
                connection.execute(migration.script).fetchall()
                if migration.convert:
                    migration.convert(connection)
                connection.execute("INSERT INTO migrations VALUES (?, ?)", (owner, migration.name))
