"""The mailbox's tables, in SQLite or PostgreSQL. Both take the same statements."""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol

from claude_hooks.providers.backends.postgres.pool import Pool
from claude_hooks.providers.database import Database, Value
from claude_hooks.providers.errors import UnreachableError

# A stored format.
TABLES = """
CREATE TABLE IF NOT EXISTS mail_sessions (id TEXT PRIMARY KEY, alias TEXT NOT NULL,
    host TEXT NOT NULL, name TEXT NOT NULL, folder TEXT NOT NULL, daemon TEXT NOT NULL,
    process TEXT NOT NULL, since DOUBLE PRECISION NOT NULL, seen DOUBLE PRECISION NOT NULL,
    ended DOUBLE PRECISION);
CREATE TABLE IF NOT EXISTS mail_messages (id TEXT PRIMARY KEY, from_alias TEXT NOT NULL,
    from_host TEXT NOT NULL, from_session TEXT NOT NULL, to_alias TEXT NOT NULL,
    to_host TEXT NOT NULL, to_session TEXT NOT NULL, subject TEXT NOT NULL, body TEXT NOT NULL,
    sent DOUBLE PRECISION NOT NULL, status TEXT NOT NULL, changed DOUBLE PRECISION NOT NULL,
    note TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS messages_by_status ON mail_messages (status, changed)"""

_SECONDS = 10


class Tables(Protocol):
    place: str

    async def connect(self, on_change: Callable[[], object]) -> None:
        """Does nothing while it is connected."""

    async def query(self, statement: str, *values: Value) -> list[Any]:
        """Values stand as $1, $2 and so on."""

    async def announce_change(self) -> None:
        """To other daemons."""

    def close(self) -> None: ...


class LocalTables:
    place = "this machine"

    def __init__(self, database: Database) -> None:
        self._database = database

    async def connect(self, on_change: Callable[[], object]) -> None:
        pass

    async def query(self, statement: str, *values: Value) -> list[Any]:
        return await self._database.query(statement.replace("$", "?"), *values)

    async def announce_change(self) -> None:
        pass

    def close(self) -> None:
        pass


class SharedTables:
    place = "PostgreSQL"

    def __init__(self, dsn: str, schema: str) -> None:
        self._pool, self._schema = Pool(dsn), schema

    async def connect(self, on_change: Callable[[], object]) -> None:
        if self._pool.is_listening:
            return
        await self._pool.open()
        async with self._pool.connection() as connection, connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock(hashtext($1))", self._schema)
            exists = "SELECT to_regclass($1)", f'"{self._schema}".mail_messages'
            if not await connection.fetchval(*exists):
                await connection.execute(f'CREATE SCHEMA IF NOT EXISTS "{self._schema}"')
                await connection.execute(self._qualified(TABLES))
        await self._pool.listen(self._schema, lambda _: on_change(), on_change)

    async def query(self, statement: str, *values: Value) -> list[Any]:
        try:
            async with asyncio.timeout(_SECONDS), self._pool.connection() as connection:
                return list(await connection.fetch(self._qualified(statement), *values))
        except TimeoutError:
            raise UnreachableError(f"PostgreSQL gave no answer within {_SECONDS} s") from None

    async def announce_change(self) -> None:
        await self.query("SELECT pg_notify($1, '')", self._schema)

    def close(self) -> None:
        self._pool.close()

    def _qualified(self, statement: str) -> str:
        return statement.replace(" mail_", f' "{self._schema}".mail_')
