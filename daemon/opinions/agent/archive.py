"""agents.db: conversations with other models, each a record and its agents' threads."""

import time
from collections.abc import AsyncIterator, Sequence
from typing import Any, TypeVar

import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import Hint, Masked, Piece, RemainingCopy
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.turns.forgetting.rewriting import masked_stored
from claude_hooks.daemon.turns.forgetting.selection import memory_name
from claude_hooks.daemon.turns.forgetting.stores import scrub, text_in
from claude_hooks.providers.database import DAMAGED, Database, Migration
from claude_hooks.providers.lazy_regex import lazy_regex

T = TypeVar("T")

_CITED = lazy_regex(r"\[([^\[\]\s]+)\]")  # as a recalled memory is shown
_NOT_WORDS = (
    *("id", "root", "project", "settings", "cast", "strictness", "effort", "status"),
    *("system", "model", "role", "namespace", "distiller", "sources"),
)

_MIGRATIONS = (
    Migration(
        "agents",
        """CREATE TABLE records (kind TEXT, id TEXT, project TEXT NOT NULL, time REAL NOT NULL,
            body BLOB NOT NULL, PRIMARY KEY (kind, id));
        CREATE TABLE threads (kind TEXT, id TEXT, name TEXT, body BLOB NOT NULL,
            PRIMARY KEY (kind, id, name))""",
    ),
)


class ConversationArchive:
    def __init__(self, runtime: Runtime) -> None:
        path, backup = runtime.state.root / "agents.db", runtime.state.backups / "agents.db"
        self.database = Database(path, backup=backup)
        self._is_migrated = False
        runtime.on_exit.push_async_callback(self.database.close)

    async def save(self, kind: str, id: str, project: str, record: object) -> None:
        row = kind, id, project, time.time(), msgspec.json.encode(record)
        await self._query("REPLACE INTO records VALUES (?, ?, ?, ?, ?)", *row)

    async def load(self, kind: str, id: str, shape: type[T]) -> T | None:
        rows = await self._query("SELECT body FROM records WHERE kind = ? AND id = ?", kind, id)
        return msgspec.json.decode(rows[0][0], type=shape) if rows else None

    async def all(self, kind: str, shape: type[T]) -> list[T]:
        """The newest first."""
        query = "SELECT body FROM records WHERE kind = ? ORDER BY time DESC"
        rows = await self._query(query, kind) if self.database.path.exists() else []
        return [msgspec.json.decode(body, type=shape) for (body,) in rows]

    async def save_thread(self, kind: str, id: str, name: str, thread: object) -> None:
        await self._query(
            "INSERT INTO threads VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET body = ?4",
            *(kind, id, name, msgspec.json.encode(thread)),
        )

    async def threads(self, kind: str, id: str, shape: type[T]) -> dict[str, T]:
        """By name, in the order in which they began."""
        query = "SELECT name, body FROM threads WHERE kind = ? AND id = ? ORDER BY rowid"
        return {
            n: msgspec.json.decode(b, type=shape) for n, b in await self._query(query, kind, id)
        }

    async def remove(self, kind: str, id: str) -> None:
        await self._query(
            "DELETE FROM threads WHERE kind = ? AND id = ?;"
            " DELETE FROM records WHERE kind = ? AND id = ?",
            *(kind, id, kind, id),
        )

    async def older_than(self, kind: str, seconds: float) -> list[str]:
        query = "SELECT id FROM records WHERE kind = ? AND time < ?"
        return [id for (id,) in await self._query(query, kind, time.time() - seconds)]

    async def records(self, kind: str) -> list[tuple[str, str, bytes]]:
        """The id, project and body of each."""
        query = "SELECT id, project, body FROM records WHERE kind = ?"
        return await self._query(query, kind) if self.database.path.exists() else []

    async def bodies(self, kind: str, id: str) -> list[tuple[str, int, bytes]]:
        """Of a record and then of its threads, each with its table and row."""
        query = "SELECT '{0}', rowid, body FROM {0} WHERE kind = ? AND id = ?"
        return [
            row
            for table in ("records", "threads")
            for row in await self._query(query.format(table), kind, id)
        ]

    async def set_body(self, table: str, row: int, body: bytes) -> None:
        await self._query(f"UPDATE {table} SET body = ? WHERE rowid = ?", body, row)

    async def _query(self, sql: str, *values: Any) -> list[Any]:
        try:
            if not self._is_migrated:
                await self.database.migrate("agents", _MIGRATIONS)
                self._is_migrated = True
            return await self.database.query(sql, *values)
        except DAMAGED:
            await self.database.close()
            self._is_migrated = False
            raise UserError(f"{self.database.path} is damaged; move it away") from None


def piece_of(id: str, project: str, content: object) -> Piece:
    """A conversation goes with any memory that it recalled."""
    text = text_in(content, _NOT_WORDS)
    cited = [memory_name(one) for one in _CITED.findall(text)]
    return Piece(key=id, text=text, project=project, sources=cited)


class Records:
    """The records of one kind, each with its threads, as a store for `forget`."""

    places: Sequence[str] = ("agents.db:records", "agents.db:threads")

    def __init__(self, label: str, kind: str, shape: type, thread_shape: type = dict) -> None:
        self.label, self._kind, self._shape, self._thread_shape = label, kind, shape, thread_shape

    def link(self, piece: Piece, record: Any) -> None:
        """For a kind whose records are made from one another."""

    async def drop(self, runtime: Runtime, id: str) -> None:
        await runtime.service(ConversationArchive).remove(self._kind, id)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        archive = runtime.service(ConversationArchive)
        for id, project, body in await archive.records(self._kind):
            record: Any = msgspec.json.decode(body, type=self._shape)
            threads: dict[str, Any] = await archive.threads(self._kind, id, self._thread_shape)
            piece = piece_of(id, project, [record, list(threads.values())])
            self.link(piece, record)
            yield [piece]

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        for piece in pieces:
            await self.drop(runtime, str(piece.key))
        database = runtime.service(ConversationArchive).database
        return await scrub(database) if database.path.exists() else []

    async def mask(self, runtime: Runtime, pieces: Sequence[Piece], secret: ExactText) -> Masked:
        return Masked(left=[one for one in pieces if not await self.rewrite(runtime, one, secret)])

    async def rewrite(self, runtime: Runtime, piece: Piece, secret: ExactText) -> bool:
        """False if it could not be read afterwards."""
        archive, changed = runtime.service(ConversationArchive), []
        for table, row, body in await archive.bodies(self._kind, str(piece.key)):
            changed.append((table, row, new := masked_stored(body, secret, [piece])))
            try:
                msgspec.json.decode(
                    new, type=self._shape if table == "records" else self._thread_shape
                )
            except msgspec.MsgspecError:
                return False
        for one in changed:
            await archive.set_body(*one)
        return True
