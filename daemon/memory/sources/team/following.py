"""Keeping a project's memories in step with the file in the checkout that was used last."""

import asyncio
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.client.common import optout
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import FileStamp, file_stamp
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.memory.classifiers.kinds import RULE
from claude_hooks.daemon.memory.rules.notices import Notice, Notices
from claude_hooks.daemon.memory.sources.mirror import mirror, source_of
from claude_hooks.daemon.memory.sources.team import copies, entries
from claude_hooks.daemon.memory.sources.team.checkout import FILE, TeamFile, main_checkout
from claude_hooks.daemon.memory.sources.team.file_format import Entry
from claude_hooks.daemon.memory.store.authors import Authors
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.presentation import keys_of
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.daemon.workspace.trust import is_trusted
from claude_hooks.providers.database import Migration
from claude_hooks.providers.memory import anchors, rows
from claude_hooks.providers.memory.records import Mark, Memory
from claude_hooks.providers.memory.tombstones import source_mark

MIGRATIONS = (
    Migration(
        "team",
        """-- Each checkout with a file, and whether the user was told that it is not trusted.
        CREATE TABLE team_folders (folder TEXT PRIMARY KEY, project TEXT NOT NULL,
            told INTEGER NOT NULL DEFAULT 0);
        -- The user's word on an entry, which outlasts its absence on another branch.
        CREATE TABLE team_marks (source TEXT PRIMARY KEY, pinned INTEGER NOT NULL, mark BLOB)""",
    ),
)
_HOOK_SECONDS = 0.6  # the work goes on after that
_EMBEDDED_AT_ONCE, _EMBEDDING_SECONDS = 10, 0.25
_FAULTS_NAMED = 3


class Look(Struct, frozen=True):
    """All that decides what a project is to hold."""

    folder: str
    stamp: FileStamp | None
    is_allowed: bool


class Following:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._memories = runtime, runtime.service(Memories)
        self._lock = asyncio.Lock()
        # By project. None if it holds entries from before the daemon's start, or a restore.
        self._looks: dict[str, Look | None] = {}
        self._reshapes = -1

    async def catch_up(self, project: Project, call: Call[Event] | None = None) -> None:
        if call is None:
            await asyncio.shield(self._runtime.spawn(self._catch_up(project)))
        elif not call.elsewhere:
            if Following not in call.shared:  # several handlers ask, and one looks
                call.shared[Following] = self._runtime.spawn_trailing(self._catch_up(project))
            if not (work := call.shared[Following]).done():
                await asyncio.wait([work], timeout=_HOOK_SECONDS)

    def doubt(self) -> None:
        """Every file is read again when it is next needed."""
        self._reshapes = -1

    async def files_with(self, memory: Memory) -> list[str]:
        return await copies.files_with(self._runtime, memory)

    def is_behind(self, call: Call[Event]) -> bool:
        """Whether that hook has stopped waiting for `catch_up`."""
        return Following in call.shared and not call.shared[Following].done()

    async def is_untold(self, project: Project) -> bool:
        """Whether the user has yet to hear that this checkout's file gives nothing."""
        look = self._looks.get(project.key)
        if not look or look.is_allowed or look.folder != project.folder:
            return False
        query = "SELECT 1 FROM team_folders WHERE folder = ? AND NOT told"
        return bool(await self._runtime.database.query(query, look.folder))

    async def mark_told(self, folder: str) -> None:
        query = "UPDATE team_folders SET told = 1 WHERE folder = ?"
        await self._runtime.database.query(query, folder)

    async def is_allowed(self, folder: str) -> bool:
        return await is_trusted(self._runtime, folder) or await is_trusted(
            self._runtime, main_checkout(folder)
        )

    async def withdraw(self, folder: str) -> None:
        """What came from that checkout or its worktrees.

        What is of unknown origin goes too, and comes back when its own checkout is next used.
        """
        async with self._lock:
            await self._notice_other_store()
            for project, look in list(self._looks.items()):
                if not look or folder in (look.folder, main_checkout(look.folder)):
                    await self._mirror(project, [])
                    self._runtime.problems.clear(_problem(project))
                    del self._looks[project]

    async def _catch_up(self, project: Project) -> None:
        for key, folder in {project.key: project.folder, **project.inner}.items():
            stamp = file_stamp(f"{folder}/{FILE}", follow_links=False)
            # Not under the lock: a trust that proves to have lapsed calls `withdraw`.
            look = Look(folder, stamp, stamp is not None and await self.is_allowed(folder))
            is_known = self._reshapes == self._memories.store.reshapes
            if is_known and (self._looks.get(key) == look if stamp else key not in self._looks):
                continue
            try:
                await self._follow(key, look)
            except Exception as error:  # a boundary: the user's own memories are still given
                message = f"{folder}/{FILE} is not being followed: {error}"
                self._runtime.problems.report(_problem(key), message, "see `claude-hooks doctor`")

    async def _follow(self, project: str, look: Look) -> None:
        async with self._lock:
            await self._notice_other_store()
            if self._looks.get(project) == look or not (look.stamp or project in self._looks):
                return
            if look.stamp:
                await copies.note_folder(self._runtime, look.folder, project)
            added = await self._take(project, look)
            self._looks[project] = look
            if not look.stamp:
                del self._looks[project]
        if added and self._memories.vectors.serving:  # or the first prompt would go by keywords
            embedding = self._runtime.spawn(self._embed(added[:_EMBEDDED_AT_ONCE]))
            await asyncio.wait([embedding], timeout=_EMBEDDING_SECONDS)

    async def _embed(self, added: list[Memory]) -> None:
        for memory in added:
            await self._memories.vectors.embedded(memory)

    async def _notice_other_store(self) -> None:
        store = self._memories.store
        if (reshapes := store.reshapes) != self._reshapes:
            holding = await store.reader.run(rows.projects_with, anchors.FOLLOWED)
            self._looks, self._reshapes = dict.fromkeys(holding), reshapes

    async def _take(self, project: str, look: Look) -> list[Memory]:
        """Returns the memories that are new. A file that cannot be read changes nothing."""
        problems, file = self._runtime.problems, TeamFile(look.folder)
        marker = self._runtime.config[General].disable_marker_filename
        if not (look.is_allowed and optout.allows(optout.kept_in(look.folder, marker), "memory")):
            problems.clear(_problem(project))
            return await self._mirror(project, [])
        try:
            _, contents = await asyncio.to_thread(file.read)
        except UserError as error:
            fix = "do that; until then its entries stay as they were"
            problems.report(_problem(project), storable(str(error)), fix, urgent=True)
            return []
        wanted = await self._wanted(contents.entries, project, look.folder)
        current = await asyncio.to_thread(memories_of, wanted, project, contents.faults)
        if contents.faults:
            message = storable(f"In {file.path}, {'. And '.join(contents.faults[:_FAULTS_NAMED])}")
            fix = "correct that; `claude-hooks team list` names every fault"
            problems.report(_problem(project), message, fix, urgent=True)
        else:
            problems.clear(_problem(project))
        return await self._mirror(project, current)

    async def _wanted(self, found: list[Entry], project: str, folder: str) -> list[Entry]:
        """Not those of memories that are or were stored here, nor those that were turned down."""
        stored = await self._ever_stored([one.id for one in found if one.id])
        names = (project, *(await self._memories.project_named(project)).aliases)
        name = ""
        if any(one.id in stored and not entries.has_unique_id(one) for one in found):
            name = await self._runtime.service(Authors).name_in(folder)

        def is_wanted(entry: Entry) -> bool:
            if entry.id in stored and (entries.has_unique_id(entry) or entry.author == name):
                return False
            marks = (source_mark(entries.source_for(entry, key)) for key in names)
            return not any(mark in self._memories.tombstones for mark in marks)

        return list(filter(is_wanted, found))

    async def _ever_stored(self, ids: list[str]) -> set[str]:
        condition, values = rows.among("id", ids)
        query = f"SELECT id FROM changes WHERE {condition}"
        return {one for (one,) in await self._memories.store.reader.query(query, *values)}

    async def _mirror(self, project: str, current: Sequence[Memory]) -> list[Memory]:
        held = await self._memories.store.anchored([anchors.FOLLOWED], [project])
        same = set(map(_as_written, held)) & set(map(_as_written, current))
        gone = [one for one in held if _as_written(one) not in same]
        new = [one for one in current if _as_written(one) not in same]
        if not (gone or new):
            return []
        new = await self._with_marks(new, gone)
        known = await self._ever_stored([one.id for one in new])
        stored = await mirror(self._memories, new, [one.source for one in gone if one.source])
        await self._runtime.seen.drop([key for one in gone for key in keys_of(one.id)])
        pairs = zip(new, stored, strict=True)
        added = [replace(one, id=how.id) for one, how in pairs if how.outcome == "added"]
        notices = self._runtime.service(Notices)
        for rule in (one for one in added if one.kind == RULE and one.id not in known):
            await notices.prepare(rule.id, Notice(change="synced"))
        await notices.load()
        return added

    async def _with_marks(self, new: list[Memory], gone: list[Memory]) -> list[Memory]:
        """Keeps the pins and marks of those that go, and gives those that come theirs again."""
        query = self._runtime.database.query
        kept = {row[0]: row[1:] for row in await query("SELECT * FROM team_marks")}
        for one in (one for one in gone if one.pinned or one.mark or one.source in kept):
            kept[one.source] = row = one.pinned, msgspec.json.encode(one.mark)
            await query("REPLACE INTO team_marks VALUES (?, ?, ?)", one.source, *row)

        def marked(memory: Memory) -> Memory:
            pinned, mark = kept.get(memory.source, (False, b"null"))
            mark = msgspec.json.decode(mark, type=Mark | None)
            return replace(memory, pinned=bool(pinned), mark=mark)

        return list(map(marked, new))


def memories_of(found: list[Entry], project: str, faults: list[str]) -> list[Memory]:
    """Adds to `faults`. Of two entries with one id, the second is known by its text."""
    by_source: dict[str | None, Memory] = {}
    for entry in found:
        is_repeat = entries.source_for(entry, project) in by_source
        try:
            memory = entries.memory_of(replace(entry, id="") if is_repeat else entry, project)
        except UserError as error:
            faults.append(f"at line {entry.lines.start + 1}, {error}")
        else:
            by_source.setdefault(memory.source, memory)
    return list(by_source.values())


def _as_written(memory: Memory) -> tuple[object, ...]:
    details = memory.kind, memory.author, memory.time.date(), (*memory.tags,), (*memory.files,)
    return memory.source, memory.text, *details


def _problem(project: str) -> str:
    return source_of("team.file", project)[:18]
