"""The pgvector back end."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from claude_hooks.providers.backends import (
    BehindError,
    Change,
    Found,
    Page,
    Position,
    Search,
    Space,
)
from claude_hooks.providers.backends.postgres import searching, writing
from claude_hooks.providers.backends.postgres.pool import Connection, Pool
from claude_hooks.providers.backends.postgres.schema import Schema
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.vectors import Matrix

_PAGE = 200
_HALFVEC_HEADER = 4


class Postgres:
    erases = True

    def __init__(self, dsn: str, schema: str) -> None:
        self.pool, self.schema = Pool(dsn), Schema(schema)
        self._spaces: set[Space] = set()  # that are known to have a table
        self._on_change: Callable[[], object] | None = None
        self._signature = os.urandom(8).hex()  # on our own notices

    def watch(self, on_change: Callable[[], object]) -> None:
        self._on_change = on_change

    async def connect(self) -> str:
        self._spaces.clear()
        await self.pool.open()
        async with self.pool.connection() as connection:
            version = await self.schema.migrate(connection)
            server = connection.get_server_version().major
        await self._listen()
        return f"PostgreSQL {server}, pgvector {version}, schema {self.schema.name}"

    async def close(self) -> None:
        self.pool.close()

    async def search(self, search: Search) -> list[Found]:
        async with self.pool.connection() as connection:
            if search.vector is not None and not await self._has(connection, search.space):
                search = replace(search, vector=None)
            return await searching.search(connection, self.schema, search)

    async def store(self, changes: Sequence[Change], space: Space) -> None:
        await self._write(changes, space, None)

    async def commit(self, changes: Sequence[Change], space: Space, seen: Position) -> Position:
        return await self._write(changes, space, seen)

    async def store_unseen(self, changes: Sequence[Change], space: Space) -> None:
        """They can be found, but are no change that a machine would take."""
        await self._write(changes, space, None, numbered=False)

    async def remove_unseen(self, prefix: str = "") -> None:
        async with self.pool.connection() as connection:
            unseen = "FROM $S.memories WHERE number = 0 AND starts_with(id, $1)"
            found = await connection.fetch(self.schema(f"SELECT id {unseen}"), prefix)
            await self.store_unseen([Change(one, None) for (one,) in found], Space("", 0))
            await connection.execute(self.schema(f"DELETE {unseen}"), prefix)

    async def changes(self, after: Position, space: Space) -> Page:
        await self._listen()
        async with (
            self.pool.connection() as connection,
            self.schema.snapshot(connection),
        ):
            identity, epoch, head = await connection.fetchrow(self.schema("TABLE $S.store"))
            restarted = epoch != after.epoch or head < after.number
            found = await connection.fetch(
                self.schema(
                    """SELECT id, record, forgotten, version, number FROM $S.memories
                    WHERE number > $1 ORDER BY number LIMIT $2"""
                ),
                0 if restarted else after.number,
                _PAGE,
            )
            vectors = await self._vectors(connection, [row["id"] for row in found], space)
        changes = [
            Change(
                one, record and msgspec.json.decode(record, type=Memory), vectors.get(one), *rest
            )
            for one, record, *rest, _ in found
        ]
        reached = found[-1]["number"] if len(found) == _PAGE else head
        return Page(changes, Position(epoch, reached), head, identity, restarted)

    async def _write(
        self, changes: Sequence[Change], space: Space, seen: Position | None, numbered: bool = True
    ) -> Position:
        rows, schema = (
            await asyncio.to_thread(list, map(writing.EncodedChange.of, changes)),
            self.schema,
        )
        async with self.pool.connection() as connection, connection.transaction():
            _, epoch, head = await connection.fetchrow(schema("TABLE $S.store FOR UPDATE"))
            if seen and (seen.epoch != epoch or seen.number > head):
                raise BehindError
            used = await writing.write(
                connection, schema, rows, head if numbered else None, seen.number if seen else None
            )
            await writing.write_vectors(connection, schema, rows, space)
            if used:
                await connection.execute(schema("UPDATE $S.store SET head = $1"), head + used)
                await connection.execute("SELECT pg_notify($1, $2)", schema.name, self._signature)
        return seen if seen and seen.number < head else Position(epoch, head + used)

    async def _listen(self) -> None:
        if (on_change := self._on_change) and not self.pool.is_listening:
            await self.pool.listen(
                self.schema.name, lambda by: by == self._signature or on_change(), on_change
            )

    async def _has(self, connection: Connection, space: Space) -> bool:
        if space not in self._spaces:
            self._spaces = set(await self.schema.spaces(connection))
        return space in self._spaces

    async def _vectors(
        self, connection: Connection, ids: list[str], space: Space
    ) -> dict[str, Matrix]:
        if not ids or not await self._has(connection, space):
            return {}
        query = "SELECT id, halfvec_send(embedding) FROM $V WHERE id = ANY($1) ORDER BY id, passage"
        parts = defaultdict(list)
        for one, data in await connection.fetch(self.schema(query, space), ids):
            parts[one].append(np.frombuffer(data, ">f2", offset=_HALFVEC_HEADER))
        return {one: np.array(vectors, np.float32) for one, vectors in parts.items()}
