"""The embedded memory store. Writes and reads have a thread each, so neither waits.

The reader serves the hooks, so a read whose cost has no bound goes to the writer.
"""

import asyncio
import importlib.util
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import apsw

from claude_hooks.providers.database import Database, Value, copy_database
from claude_hooks.providers.memory import anchors, browsing, rows, staging, vectors
from claude_hooks.providers.memory.index import keywords
from claude_hooks.providers.memory.index.cache import Indexes, ProjectKeys
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.schema import MIGRATIONS
from claude_hooks.providers.memory.writer import Writer

T = TypeVar("T")

_REBUILD_AFTER_CHANGES = 20_000
_ROWS_SCANNED_AT_ONCE = 20_000  # so that a narrow filter keeps no prompt waiting
_FEW_ROWS = 500
_LONGEST_CHAIN = 4  # of memories that overturn one another


def extension_path() -> str:
    """Found without importing sqlite_vec, whose module brings in `sqlite3` for nothing."""
    spec = importlib.util.find_spec("sqlite_vec")
    assert spec and spec.origin
    return str(Path(spec.origin).with_name("vec0"))


class SqliteStore:
    def __init__(
        self, path: Path, on_damage: Callable[[], object] | None = None, backup: Path | None = None
    ) -> None:
        self.path = path
        self.writer = Database(path, [extension_path()], on_damage, backup)
        self.reader = Database(path, [extension_path()], on_damage)
        self.indexes = Indexes()
        self.sizes: dict[str, int] = {}  # memories in each project
        self.embedder, self.dimensions = "", 0
        self.writes = self.reshapes = 0  # counts, for what others keep in memory
        self.on_change: Callable[[], Awaitable[None]] | None = None
        self._loading: dict[ProjectKeys, asyncio.Task[None]] = {}

    async def open(self) -> None:
        await self.writer.migrate("memory", MIGRATIONS)
        await self.write(lambda _: None, reshapes=True)

    async def close(self) -> None:
        for task in self._loading.values():
            task.cancel()
        await self.reader.close()
        await self.writer.close()

    async def set_aside(self) -> Path:
        """Renames the file untouched, and starts an empty one."""
        await self.reader.close(checkpoint=False)
        kept = await self.writer.set_aside()
        await self.reader.close(checkpoint=False)  # a search may have opened it again meanwhile
        await self.open()
        return kept

    async def replace_with(self, snapshot: Path) -> None:
        """In one transaction, so that a failure leaves what was there."""

        def copy(connection: apsw.Connection) -> None:
            with closing(apsw.Connection(str(snapshot))) as source:
                copy_database(source, connection)

        await self.writer.run_bare(copy)
        await self.write(lambda _: None, reshapes=True)
        await self.writer.scrub()

    async def write(self, change: Callable[[Writer], T], *, reshapes: bool = False) -> T:
        """Runs `change` in one transaction. When this returns, searches see it.

        With `reshapes`, it may alter more than the rows that the writer tracks.
        """

        def transact(connection: apsw.Connection) -> tuple[T, bool]:
            writer = Writer(connection)
            with connection:
                result = change(writer)
                writer.indexer.flush()
                if writer.changed:
                    note = "INSERT OR REPLACE INTO settings VALUES ('written', unixepoch('subsec'))"
                    connection.execute(note)
            self.sizes = dict(connection.execute("SELECT key, size FROM projects"))
            self.embedder, self.dimensions = vectors.space(connection)
            # Queued from this thread, so that a cancelled caller cannot leave an index stale.
            if reshapes or len(writer.changed) > _REBUILD_AFTER_CHANGES:
                self.reader.submit(lambda _: self.indexes.clear())
            elif writer.changed:
                self.reader.submit(lambda reading: self.indexes.refresh(reading, writer.changed))
            elif writer.used:
                self.reader.submit(lambda _: self.indexes.note_use(writer.used))
            self.writes += reshapes or bool(writer.changed)
            self.reshapes += reshapes
            return result, reshapes or bool(writer.changed)

        result, changed = await self.writer.run_bare(transact)
        if changed and self.on_change:
            await self.on_change()
        return result

    async def use_embedder(self, name: str, dimensions: int) -> None:
        if (name, dimensions) != (self.embedder, self.dimensions):
            await self.write(
                lambda writer: staging.take_over(writer.connection, name, dimensions),
                reshapes=True,
            )

    async def last_write(self) -> float:
        return float(await self.setting("written") or 0)

    async def warm(self, projects: ProjectKeys, seconds: float | None = None) -> None:
        """Loads the scope's index, and waits that long for it. The loading goes on regardless."""

        async def load() -> None:
            # In steps, so that other sessions' queries are answered in between.
            while not (await self.reader.run(self.indexes.load_more, projects)).is_loaded:
                pass

        if self.indexes.is_loaded(projects):
            return
        if not (task := self._loading.get(projects)):
            task = self._loading[projects] = asyncio.create_task(load())
            task.add_done_callback(lambda _: self._loading.pop(projects))
        await asyncio.wait([task], timeout=seconds)
        if task.done() and not task.cancelled():
            task.result()

    async def get(self, ids: list[str]) -> list[Memory]:
        """Those that exist, in the order asked."""
        found = await self.reader.run(rows.select, *rows.among("memories.id", ids))
        by_id = {memory.id: memory for memory in found.values()}
        return [by_id[one] for one in dict.fromkeys(ids) if one in by_id]

    async def heirs(self, ids: list[str]) -> list[Memory]:
        """Each id's memory, or the one whose history holds it. In the order asked."""
        former = await self.anchored([anchors.former_id(one) for one in ids], None)
        by_id = {revision.id: heir for heir in former for revision in heir.history}
        by_id |= {memory.id: memory for memory in await self.get(ids)}
        return list({by_id[one].id: by_id[one] for one in ids if one in by_id}.values())

    async def own_versions(self, copies: Sequence[Memory]) -> dict[str, Memory | None]:
        """By a copy's id: the memory as it stands here, or None if it has been removed here."""
        return await self.reader.run(_own_versions, copies)

    async def has_logged(self, memory_id: str) -> bool:
        """Whether it was ever stored here."""
        return bool(await self.reader.query("SELECT 1 FROM changes WHERE id = ?", memory_id))

    async def anchored(self, names: Sequence[str], projects: Sequence[str] | None) -> list[Memory]:
        """Newest first."""
        found = await self.reader.run(rows.select, *rows.anchored(names))
        memories = [m for m in found.values() if projects is None or m.project in projects]
        return sorted(memories, key=lambda memory: memory.time, reverse=True)

    async def revisers(
        self, ids: Sequence[str], projects: Sequence[str] | None
    ) -> dict[str, Memory]:
        """By id, the latest word on each that a later memory seems to overturn."""
        latest: dict[str, Memory] = {}
        origins = {one: [one] for one in ids}
        for _ in range(_LONGEST_CHAIN):
            if not origins:
                break
            found = await self.anchored(list(map(anchors.revising, origins)), projects)
            found = [one for one in found if not one.is_marked("wrong")]
            newest = {old: one for one in reversed(found) for old in one.revises if old in origins}
            following: dict[str, list[str]] = {}
            for old, reviser in newest.items():
                own = [one for one in origins[old] if one != reviser.id]
                latest |= dict.fromkeys(own, reviser)
                following.setdefault(reviser.id, []).extend(own)
            origins = following
        return latest

    async def from_sources(self, sources: Sequence[str]) -> list[Memory]:
        return list((await self.reader.run(rows.select, *rows.among("source", sources))).values())

    async def with_texts(self, texts: Sequence[str]) -> list[Memory]:
        """In any project."""
        return list((await self.reader.run(rows.select, *rows.with_texts(texts))).values())

    async def citing(self, phrases: Sequence[str]) -> list[Memory]:
        """Those whose text holds one of these ids or sentences."""

        def read(connection: apsw.Connection) -> list[Memory]:
            found: dict[int, Memory] = {}
            for phrase in phrases:
                if likely := keywords.citers(connection, phrase):
                    by_row, values = rows.among("row", likely)
                    holding = f"{by_row} AND instr(text, ?)"
                    found |= rows.select(connection, holding, [*values, phrase])
            return list(found.values())

        return await self.writer.run(read)

    async def holding(self, sought: keywords.Sought, wanted: Filter, limit: int) -> list[Memory]:
        """Unranked and newest first, and so much quicker than a search."""

        def read(connection: apsw.Connection) -> list[Memory]:
            found = keywords.holders(connection, sought, wanted, limit)
            memories = rows.select(connection, *rows.among("row", found)) if found else {}
            return [memories[row] for row in found if row in memories]

        return await self.reader.run(read)

    async def last_change(self) -> int:
        return int((await self.reader.query("SELECT ifnull(max(number), 0) FROM changes"))[0][0])

    async def changed_after(
        self, change: int, kinds: Sequence[str], limit: int
    ) -> tuple[list[Memory], int]:
        """Those of these kinds among the next `limit` changes, and the last change looked at."""

        def read(connection: apsw.Connection) -> tuple[list[Memory], int]:
            batch = "SELECT number FROM changes WHERE number > ? ORDER BY number LIMIT ?"
            last = connection.execute(f"SELECT max(number) FROM ({batch})", (change, limit)).get
            of_kind, values = rows.among("kind", kinds)
            changed = "memories.id IN (SELECT id FROM changes WHERE changes.number BETWEEN ? AND ?)"
            found = rows.select(
                connection, f"{changed} AND {of_kind}", [change + 1, last or 0, *values]
            )
            return list(found.values()), last or change

        return await self.reader.run(read)

    async def standing(self, wanted: Filter, limit: int = -1) -> list[Memory]:
        """Pinned memories, then preferences, newest first."""
        condition, values = rows.matching(wanted)
        order = "ORDER BY pinned DESC, time DESC"
        chosen = f"""row IN (SELECT row FROM memories INDEXED BY memories_standing
            WHERE (pinned OR kind = 'preference') AND {condition} {order} LIMIT ?) {order}"""
        return list((await self.reader.run(rows.select, chosen, [*values, limit])).values())

    async def pages(self, wanted: Filter, size: int = 500) -> AsyncIterator[dict[int, Memory]]:
        """By row, in the order of storing."""
        condition, values = rows.matching(wanted)
        span = "SELECT row FROM memories NOT INDEXED WHERE row > ? AND row <= ?"
        scan = f"row IN ({span} AND {condition} LIMIT ?) ORDER BY row"

        def read(connection: apsw.Connection, after: int) -> tuple[dict[int, Memory], int]:
            """And the row to go on from, or 0 at the end."""
            end = after + _ROWS_SCANNED_AT_ONCE
            page = rows.select(connection, scan, [after, end, *values, size])
            if len(page) == size:
                return page, max(page)
            following = connection.execute("SELECT min(row) FROM memories WHERE row > ?", (end,))
            return page, (following.get or 1) - 1

        page, reached = await self.reader.run(read, 0)
        while page or reached:
            if page:
                yield page
            page, reached = await self.reader.run(read, reached) if reached else ({}, 0)

    async def setting(self, name: str) -> Any:
        found = await self.reader.query("SELECT value FROM settings WHERE name = ?", name)
        return found[0][0] if found else None

    async def set_setting(self, name: str, value: Value) -> None:
        await self.writer.query("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    async def newest(self, wanted: Filter, limit: int = -1) -> list[Memory]:
        database = self.reader if 0 <= limit <= _FEW_ROWS else self.writer
        return await database.run(browsing.newest, wanted, limit)

    async def unembedded(self, limit: int) -> list[tuple[int, str]]:
        """Rows and texts, newest first: a fresh turn goes ahead of a long import."""
        found = await self.reader.query(
            """SELECT row, text FROM memories INDEXED BY memories_to_embed
            CROSS JOIN contents USING (row) WHERE signs ISNULL ORDER BY row DESC LIMIT ?""",
            limit,
        )
        return [(row, text) for row, text in found]

    async def vectors_of(self, memory_rows: list[int]) -> dict[int, vectors.Matrix | None]:
        return await self.reader.run(
            lambda connection: {row: vectors.of_memory(connection, row) for row in memory_rows}
        )

    async def row_of(self, memory_id: str) -> int | None:
        found = await self.reader.query("SELECT row FROM memories WHERE id = ?", memory_id)
        return int(found[0][0]) if found else None

    async def matrix_of(self, memory_id: str) -> vectors.Matrix | None:
        row = await self.row_of(memory_id)
        return None if row is None else await self.reader.run(vectors.of_memory, row)

    async def tally(self, wanted: Filter) -> list[tuple[str, str, int, int, float, float]]:
        """For each project and kind: memories, those embedded, and the oldest and newest time."""
        condition, values = rows.matching(wanted)
        return await self.writer.query(
            f"""SELECT key, kind, count(*), count(signs), min(time), max(time)
            FROM memories JOIN projects ON number = project WHERE {condition} GROUP BY 1, 2""",
            *values,
        )


def _own_versions(
    connection: apsw.Connection, copies: Sequence[Memory]
) -> dict[str, Memory | None]:
    found: dict[str, Memory | None] = {}
    present = rows.select(connection, *rows.among("id", [copy.id for copy in copies]))
    found |= {memory.id: memory for memory in present.values()}
    for copy in (one for one in copies if one.id not in found):
        names = [anchors.former_id(copy.id), anchors.former_text(copy.text)]
        for where in (rows.with_texts([copy.text]), rows.anchored(names)):
            for holder in rows.select(connection, *where).values():
                if copy.project in ("", holder.project):
                    found.setdefault(copy.id, holder)
        if connection.execute("SELECT 1 FROM changes WHERE id = ?", (copy.id,)).get:
            found.setdefault(copy.id, None)
    return found
