"""The places where the core keeps text, or may come to, as stores for `forget`."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import cast

import apsw

from claude_hooks.daemon.core.kept_text import Hint, Piece, RemainingCopy, Store
from claude_hooks.daemon.core.runtime import UPGRADE_BACKUP, Runtime
from claude_hooks.daemon.turns.forgetting.selection import ANYTHING
from claude_hooks.daemon.turns.forgetting.stores import (
    FileStore,
    Held,
    OnlyRemoved,
    text_in,
    whole_file,
)
from claude_hooks.providers.lazy_regex import lazy_regex

# Ordinary lines of the log hold ids and counts. Only a fault's message can quote anything.
_ORDINARY = lazy_regex(rb"[\d-]+ [\d:,]+ (?:INFO|DEBUG) ")
_NOT_WORDS = (
    *("session_id", "prompt_id", "agent_id", "cwd", "transcript_path", "agent_transcript_path"),
    *("hook_event_name", "permission_mode", "source", "reason", "trigger", "model"),
)


def _spooled(path: Path) -> Iterator[Piece]:
    event = json.loads(path.read_bytes()).get("payload", {})
    session, prompt = event.get("session_id"), event.get("prompt_id")
    yield Piece(
        text=text_in([value for name, value in event.items() if name not in _NOT_WORDS]),
        folder=str(event.get("cwd", "")),
        session=session,
        turn=f"{session}/{prompt}" if prompt else "",
    )


def _log_lines(path: Path) -> Iterator[Piece]:
    offset = 0
    with path.open("rb") as file:
        for line in file:
            if line.strip() and not _ORDINARY.match(line):
                yield Piece(key=(offset, line), text=line.decode(errors="replace"))
            offset += len(line)


def _blank_lines(path: Path, lines: set[tuple[int, bytes]]) -> None:
    """In place, since the file is open and being added to."""
    with path.open("r+b") as file:
        for offset, line in lines:
            file.seek(offset)
            if file.read(len(line)) == line:
                file.seek(offset)
                file.write(b" " * len(line.rstrip(b"\r\n")))


def _problems(runtime: Runtime) -> Iterator[Piece]:
    return (Piece(key=one.key, text=one.message) for one in runtime.problems.all())


def _clear_problems(runtime: Runtime, keys: set[str]) -> None:
    runtime.problems.drop(keys)


class _JobErrors:
    """The job itself stays, and is tried again."""

    label, places = "errors of jobs", ("state.db:jobs",)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        rows = await runtime.database.query("SELECT id, error FROM jobs WHERE error != ''")
        yield [Piece(key=job, text=error) for job, error in rows]

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        for piece in pieces:
            blank = "UPDATE jobs SET error = '' WHERE id = ?"
            await runtime.database.query(blank, cast(int, piece.key))
        return []


class _UpgradeBackups:
    """Their tables are an earlier version's, so each goes whole, and with whatever is forgotten."""

    label, places = (
        "backups from before an upgrade",
        (f"backups/{UPGRADE_BACKUP}", "backups/agents.db"),
    )

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        for path in (runtime.state.root / place for place in self.places):
            if path.exists() and hint.names is None:
                texts = await asyncio.to_thread(_rows_as_text, path)
                yield [Piece(key=path, text=text) for text in texts]
            elif path.exists():
                yield [Piece(key=path, text=path.name, sources=[ANYTHING])]

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        for piece in pieces:
            for suffix in ("-wal", "-shm", ""):
                await asyncio.to_thread(Path(f"{piece.key}{suffix}").unlink, missing_ok=True)
        return []


def _rows_as_text(path: Path) -> list[str]:
    try:
        with closing(apsw.Connection(str(path))) as connection:
            tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
            rows = (
                row for (t,) in list(tables) for row in connection.execute(f'SELECT * FROM "{t}"')
            )
            return list(map(text_in, rows))
    except apsw.Error:
        return [path.read_bytes().decode(errors="replace")]


class _SetAside:
    """A damaged database is never written to, since more of it may yet be saved."""

    label, places = "damaged databases", ("*.set-aside-*",)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        yield []

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        paths = sorted(runtime.state.root.glob("*.set-aside-*[0-9]"))
        what = "a damaged database that was set aside; delete it and its -wal file"
        return [RemainingCopy(str(path), what) for path in paths]


STORES: tuple[Store, ...] = (
    FileStore("spooled events", "spool/[0-9]*.json", _spooled),
    OnlyRemoved(FileStore("the log", "daemon.log*", _log_lines, _blank_lines)),
    OnlyRemoved(FileStore("the log", "run/*stderr", _log_lines, _blank_lines)),
    Held("problems", _problems, _clear_problems, places=["problems.json"]),
    _JobErrors(),
    _UpgradeBackups(),
    _SetAside(),
    # A write that was killed leaves its temporary file.
    OnlyRemoved(FileStore("unfinished files", "projects/*/*/.*.tmp", whole_file)),
    OnlyRemoved(FileStore("unfinished files", "*/.*.tmp", whole_file)),
)
