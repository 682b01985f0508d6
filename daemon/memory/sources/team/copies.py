"""The team's files as copies that `forget`, `mask` and `edit` name, and never change."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import Hint, Masked, Piece, RemainingCopy
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.sources.team import entries, file_format
from claude_hooks.daemon.memory.sources.team.checkout import TeamFile
from claude_hooks.daemon.memory.sources.team.file_format import Entry
from claude_hooks.daemon.turns.forgetting.selection import memory_name
from claude_hooks.providers.memory.records import Memory

_ALSO_IN_GIT = "git's history and your teammates have what was committed"


class _Copy:
    def __init__(self, folder: str, project: str) -> None:
        file = TeamFile(folder)
        self.path, self.project, self.text = str(file.path), project, file.text()

    def entries(self) -> list[Entry]:
        """In a merge, those of both sides."""
        return file_format.read(file_format.without_conflict_markers(self.text)).entries


async def note_folder(runtime: Runtime, folder: str, project: str) -> None:
    query = """INSERT INTO team_folders (folder, project) VALUES (?1, ?2)
        ON CONFLICT DO UPDATE SET project = ?2"""
    await runtime.database.query(query, folder, project)


async def files_with(runtime: Runtime, memory: Memory) -> list[str]:
    def holds(copy: _Copy) -> bool:
        return memory.id in copy.text and any(one.id == memory.id for one in copy.entries())

    copies = await _copies(runtime)
    return await asyncio.to_thread(lambda: [copy.path for copy in copies if holds(copy)])


async def _copies(runtime: Runtime) -> list[_Copy]:
    def read() -> Iterator[_Copy]:
        for folder, project in known:
            try:
                yield _Copy(folder, project)
            except UserError:
                continue  # following it has raised a problem

    known = await runtime.database.query("SELECT folder, project FROM team_folders")
    return await asyncio.to_thread(list, read())


class TeamEntries:
    label, places = "the team's files", ("state.db:team_folders", "state.db:team_marks")

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        """They have no text, so that nothing counts as erased from there."""
        for copy in await _copies(runtime) if hint.names else ():
            yield [
                Piece(
                    key=(copy.path, entry.id, entry.lines.start),
                    text="",
                    sources=[memory_name(entry.id), entries.source_for(entry, copy.project)],
                )
                for entry in await asyncio.to_thread(copy.entries)
            ]

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        copies = []
        for piece in pieces:
            assert isinstance(piece.key, tuple)
            path, entry_id, line = piece.key
            how = f"`claude-hooks memory unshare {entry_id}`" if entry_id else "an editor"
            what = f"shared at line {line + 1}; {how} removes it for all, but {_ALSO_IN_GIT}"
            copies.append(RemainingCopy(path, what))
        return copies

    async def mask(self, runtime: Runtime, pieces: Sequence[Piece], secret: ExactText) -> Masked:
        what = f"the team's file; share its memory again or edit it, but {_ALSO_IN_GIT}"
        holders = [copy for copy in await _copies(runtime) if secret.is_in(copy.text)]
        return Masked(copies=[RemainingCopy(copy.path, what) for copy in holders])
