"""Where events wait for their sink. A file of its own, so that it never delays a hook's write."""

from collections.abc import Sequence
from typing import NamedTuple

import apsw

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.providers.database import DAMAGED, Database, Migration

MOST_BYTES = 128 << 20  # for each sink

_MIGRATIONS = (
    Migration(
        "outbox",
        """CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, sink TEXT NOT NULL,
            project TEXT NOT NULL, session TEXT NOT NULL, size INTEGER NOT NULL,
            item BLOB NOT NULL);
        CREATE INDEX outbox_by_sink ON outbox (sink, id, size);
        CREATE TABLE dropped (sink TEXT PRIMARY KEY, count INTEGER NOT NULL)""",
    ),
)


class QueuedEvent(NamedTuple):
    project: str
    session: str
    item: bytes


class Outbox:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.database = Database(runtime.state.root / "outbox.db")
        runtime.on_exit.push_async_callback(self.database.close)

    async def open(self) -> None:
        try:
            await self.database.migrate("outbox", _MIGRATIONS)
        except DAMAGED as error:
            kept = await self.database.set_aside()
            await self.database.migrate("outbox", _MIGRATIONS)
            message = f"The queue of telemetry was damaged ({error}) and is set aside as {kept}"
            self._runtime.problems.report("outbox", message, "delete that file", incident=True)

    async def add(self, sink: str, entries: Sequence[QueuedEvent], most: int) -> int:
        """Returns how many of the oldest had to go."""
        return await self.database.run(_add, sink, entries, most)

    async def first(self, sink: str) -> list[tuple[int, bytes]]:
        query = "SELECT id, item FROM outbox WHERE sink = ? ORDER BY id LIMIT 20"
        return await self.database.query(query, sink)

    async def remove_through(self, sink: str, last: int) -> None:
        await self.database.query("DELETE FROM outbox WHERE sink = ? AND id <= ?", sink, last)

    async def note_dropped(self, sink: str, count: int) -> None:
        await self.database.query(
            "INSERT INTO dropped VALUES (?1, ?2) ON CONFLICT DO UPDATE SET count = count + ?2",
            sink,
            count,
        )

    async def counts(self, sink: str) -> tuple[int, int]:
        """Of those that wait, and of those ever dropped."""
        ((waiting, dropped),) = await self.database.query(
            """SELECT (SELECT count(*) FROM outbox WHERE sink = ?1),
            (SELECT count FROM dropped WHERE sink = ?1)""",
            sink,
        )
        return waiting, dropped or 0


def _add(connection: apsw.Connection, sink: str, entries: Sequence[QueuedEvent], most: int) -> int:
    connection.executemany(
        "INSERT INTO outbox (sink, project, session, size, item) VALUES (?, ?, ?, ?, ?)",
        [(sink, one.project, one.session, len(one.item), one.item) for one in entries],
    )
    totals = "SELECT count(*), total(size) FROM outbox WHERE sink = ?"
    count, size = connection.execute(totals, (sink,)).get
    surplus: list[tuple[int]] = []
    oldest = "SELECT id, size FROM outbox WHERE sink = ? ORDER BY id"
    cursor = connection.execute(oldest, (sink,))
    for number, own_size in cursor:
        if count - len(surplus) <= most and size <= MOST_BYTES:
            break
        surplus.append((number,))
        size -= own_size
    cursor.close()
    connection.executemany("DELETE FROM outbox WHERE id = ?", surplus)
    return len(surplus)
