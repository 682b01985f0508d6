"""The folders that are followed, and bringing their memories up to date."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import cast

import apsw
from msgspec import Struct

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.kept_text import Hint, Piece, RemainingCopy
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.memory.sources.markdown import memories_of, read_note
from claude_hooks.daemon.memory.sources.mirror import mirror, source_of
from claude_hooks.daemon.memory.sources.notes.scanning import Listing, scan
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.workspace.trust import LEADS_OUT, is_untrusted_link, trusted_folders
from claude_hooks.providers.database import Migration
from claude_hooks.providers.memory.records import Memory, content_hash
from claude_hooks.providers.memory.tombstones import source_mark

MIGRATIONS = (
    Migration(
        "notes",
        """CREATE TABLE note_folders (folder TEXT PRIMARY KEY, project TEXT NOT NULL,
            granted_in TEXT);
        -- `sections` maps each one's source to the tombstone that would bar its words.
        CREATE TABLE note_files (folder TEXT, path BLOB, stamp TEXT NOT NULL,
            sections TEXT NOT NULL, fault TEXT NOT NULL, PRIMARY KEY (folder, path))""",
    ),
)
_FILES_AT_ONCE = 50
_FAULTS_NAMED = 3


class Folder(Struct, frozen=True):
    folder: str
    project: str
    granted_in: str | None  # the settings file to which we added it


class _Read(Struct):
    memories: list[Memory] = []
    fault: str = ""


class NotesIndex:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._query = runtime, runtime.database.query
        self.lock = asyncio.Lock()

    async def folders(self) -> list[Folder]:
        return [Folder(*row) for row in await self._query("SELECT * FROM note_folders ORDER BY 1")]

    async def add(self, one: Folder) -> None:
        """Its notes will all be read again."""
        insert = "INSERT OR REPLACE INTO note_folders VALUES (?, ?, ?)"
        await self._query(insert, one.folder, one.project, one.granted_in)
        await self._query("UPDATE note_files SET stamp = '' WHERE folder = ?", one.folder)

    async def remove(self, one: Folder) -> None:
        await self.update(one, Listing())
        await self._query("DELETE FROM note_folders WHERE folder = ?", one.folder)

    async def tally(self, one: Folder) -> tuple[int, int, list[str]]:
        """Its notes, their sections, and what could not be read."""
        rows = await self._query(
            """SELECT (SELECT count(*) FROM json_each(sections)), fault FROM note_files
            WHERE folder = ? ORDER BY path""",
            one.folder,
        )
        return len(rows), sum(row[0] for row in rows), [row[1] for row in rows if row[1]]

    async def look(self, one: Folder) -> Listing | None:
        """None for a folder that is away. Its memories stay, since a drive may come back."""
        marker = self._runtime.config[General].disable_marker_filename
        try:
            return await asyncio.to_thread(scan, one.folder, marker)
        except OSError as error:
            message = f"The notes in {one.folder} cannot be listed ({error.strerror})"
            fix = f"bring the folder back, or run `claude-hooks notes remove {one.folder}`"
            self._runtime.problems.report(_problem(one), message, fix)
            return None

    async def update(
        self,
        one: Folder,
        listing: Listing,
        progress: Callable[[str, int, int], Awaitable[None]] | None = None,
    ) -> None:
        rows = await self._query("SELECT path, stamp FROM note_files WHERE folder = ?", one.folder)
        known = {os.fsdecode(path): stamp for path, stamp in rows}
        changed = sorted(p for p in known | listing.stamps if known.get(p) != listing.stamps.get(p))
        for start in range(0, len(changed), _FILES_AT_ONCE):
            await self._runtime.jobs.give_way()
            paths = changed[start : start + _FILES_AT_ONCE]
            await self._take(one, {path: listing.stamps.get(path) for path in paths})
            if progress:
                await progress("Reading notes", start + len(paths), len(changed))
        if faults := (await self.tally(one))[2]:
            message = f"Some notes could not be read whole: {'; '.join(faults[:_FAULTS_NAMED])}"
            fix = "correct them; `claude-hooks notes list` names them all"
            self._runtime.problems.report(_problem(one), message, fix)
        else:
            self._runtime.problems.clear(_problem(one))

    async def _take(self, one: Folder, stamps: dict[str, str | None]) -> None:
        """A file with no stamp is gone."""
        memories = self._runtime.service(Memories)
        project = (await memories.project_named(one.project)).key
        trusted = await trusted_folders(self._runtime)
        present = [path for path, stamp in stamps.items() if stamp]
        read = await asyncio.to_thread(
            lambda: {path: _read(one, path, project, trusted) for path in present}
        )
        current = [memory for note in read.values() for memory in note.memories]
        barred = [m for m in current if source_mark(m.source or "") in memories.tombstones]
        await _bar(memories, list(map(_words_mark, barred)))
        current = [m for m in current if _words_mark(m) not in memories.tombstones]
        earlier = await self._runtime.database.run(_sources, one.folder, list(stamps))
        await mirror(memories, current, earlier - {memory.source for memory in current})
        await self._runtime.database.run(_record, one.folder, stamps, read)


class NoteSections:
    """A memory's text names its file, so its own tombstone would not survive a renaming."""

    label, places = "notes", ("state.db:note_files",)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        query = runtime.database.query
        if hint.names and await query("SELECT 1 FROM sqlite_schema WHERE name = 'note_files'"):
            rows = await query(
                "SELECT note_files.path, key, value FROM note_files, json_each(sections)"
            )
            yield [
                Piece(key=(path, mark), text="", sources=[source]) for path, source, mark in rows
            ]

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        keys = [cast(tuple[bytes, str], piece.key) for piece in pieces]
        await _bar(runtime.service(Memories), [mark for _, mark in keys])
        return [RemainingCopy(storable(os.fsdecode(path)), "your own note") for path, _ in keys]


async def _bar(memories: Memories, marks: list[str]) -> None:
    if marks:
        await memories.store.write(lambda _: memories.tombstones.add(marks))


def _words_mark(memory: Memory) -> str:
    return source_mark(source_of("words", content_hash(memory.text.partition("\n")[2]).hex()))


def _problem(one: Folder) -> str:
    return source_of("notes.folder", one.folder)[:21]


def _read(one: Folder, path: str, project: str, trusted: set[str]) -> _Read:
    if is_untrusted_link(Path(path), trusted):
        return _Read(fault=storable(f"{path} {LEADS_OUT}, then `notes add` again"))
    try:
        note = read_note(Path(path))
    except UserError as error:
        return _Read(fault=storable(str(error)))
    cited_as = note.path.relative_to(Path(one.folder).parent).as_posix()
    sections = [] if note.has_expired else list(memories_of(note, "note", cited_as, project))
    return _Read(sections, storable(note.fault))


def _sources(connection: apsw.Connection, folder: str, paths: list[str]) -> set[str]:
    query = (
        "SELECT key FROM note_files, json_each(sections) WHERE (folder, note_files.path) = (?,?)"
    )
    rows = connection.executemany(query, [(folder, os.fsencode(path)) for path in paths])
    return {source for (source,) in rows}


def _record(
    connection: apsw.Connection, folder: str, stamps: dict[str, str | None], read: dict[str, _Read]
) -> None:
    for path, stamp in stamps.items():
        place = folder, os.fsencode(path)
        connection.execute("DELETE FROM note_files WHERE folder = ? AND path = ?", place)
        if note := read.get(path):
            sections = json.dumps({memory.source: _words_mark(memory) for memory in note.memories})
            insert = "INSERT INTO note_files VALUES (?, ?, ?, ?, ?)"
            connection.execute(insert, (*place, stamp, sections, note.fault))
