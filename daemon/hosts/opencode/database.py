"""OpenCode's sessions, read from its SQLite file and never written. Blocks.

A session's path is the file's, and then its id as if the file were a folder. An offset is a time in
milliseconds, since rows change in place and have no other order.
"""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import apsw

from claude_hooks.client.common import paths
from claude_hooks.client.common.files import FileStamp, file_stamp
from claude_hooks.client.common.hosts import opencode_data_folder
from claude_hooks.daemon.hosts.agent import Env, TranscriptFile
from claude_hooks.daemon.hosts.opencode import translation
from claude_hooks.daemon.hosts.opencode.translation import Message, SessionRow
from claude_hooks.daemon.hosts.records import Entry
from claude_hooks.daemon.hosts.requests import ApiRequest

_NAMES = "opencode*.db"  # a release channel has a file of its own
_SIZE = "(SELECT ifnull(max(time_updated), 0) FROM message WHERE session_id = session.id)"
# Of the turn that was running at an offset.
_TURN_START = """SELECT ifnull(max(time_created), 0) FROM message
    WHERE session_id = ? AND time_created <= ? AND json_valid(data) AND data ->> 'role' = 'user'"""
# A subagent may start subagents of its own.
_WITH_ROOTS = """WITH RECURSIVE family (id, root) AS (
    SELECT id, id FROM session WHERE parent_id ISNULL
    UNION ALL SELECT session.id, root FROM session JOIN family ON parent_id = family.id)"""


class Sessions:
    def place(self, env: Env) -> Path:
        return opencode_data_folder(env)

    def found_in(self, place: Path) -> Iterator[TranscriptFile]:
        for file in self.usage_files(place):
            query = f"SELECT id, {_SIZE} FROM session WHERE parent_id ISNULL"
            for session, size in _rows(str(file), query):
                if size:
                    yield TranscriptFile(str(file / session), session, size, size / 1000)

    def session_of(self, path: str) -> str:
        return os.path.basename(path)

    def file_of(self, path: str) -> str:
        return os.path.dirname(path)

    def size_of(self, path: str) -> int:
        with suppress(OSError):
            query = f"SELECT {_SIZE} FROM session WHERE id = ?"
            for (size,) in _rows(self.file_of(path), query, self.session_of(path)):
                return int(size)
        return 0

    def entries(self, path: str, offset: int = 0) -> Iterator[Entry]:
        file, session_id = os.path.split(path)
        if not os.path.isfile(file):
            return
        with _opened(file) as connection:
            if not (session := _session(connection, session_id)):
                return
            start = connection.execute(_TURN_START, (session_id, offset)).get
        reader = translation.Translation(session)
        for message in _messages(file, session_id, start):
            yield from (entry for entry in reader.entries_of(message) if entry.end > offset)

    def resumes_at(self, path: str, offset: int) -> bool:
        return True

    def subagents(self, path: str) -> Iterator[tuple[str, str]]:
        file, session = os.path.split(path)
        query = f"{_WITH_ROOTS} SELECT id FROM family WHERE root = ?1 AND id != ?1"
        return ((child, os.path.join(file, child)) for (child,) in _rows(file, query, session))

    def all_files(self, place: Path) -> list[Path]:
        return sorted([*place.glob(f"{_NAMES}*"), *place.glob("tool-output/*")])

    def history(self, env: Env) -> Path:
        state = paths.from_env("XDG_STATE_HOME", env) or paths.home(env) / ".local" / "state"
        return state / "opencode" / "prompt-history.jsonl"

    def usage_files(self, place: Path) -> Iterator[Path]:
        if place.is_dir():
            yield from place.glob(_NAMES)
        elif place.match(_NAMES) and place.is_file():
            yield place

    def stamp(self, path: Path) -> FileStamp | None:
        """Writes go to its log first."""
        stamps = filter(None, map(file_stamp, (path, Path(f"{path}-wal"))))
        return max(stamps, key=lambda one: one.modified_ns, default=None)

    def beginning(self, path: Path, offset: int) -> bytes:
        return str(path.stat().st_ino).encode()

    def requests(self, path: Path, offset: int) -> Iterator[tuple[ApiRequest | bool, int]]:
        """Those of the very millisecond come again, and are merged."""
        query = f"""{_WITH_ROOTS}
            SELECT root, root != session_id, message.time_updated, CAST(data AS BLOB)
            FROM message JOIN family ON family.id = session_id
            WHERE message.time_updated >= ? ORDER BY message.time_updated"""
        with _opened(str(path)) as connection:
            for root, is_subagent, updated, data in connection.execute(query, (offset,)):
                try:
                    yield translation.request_in(data, root, is_subagent) or True, updated
                except ValueError:
                    yield False, updated


@contextmanager
def _opened(file: str) -> Iterator[apsw.Connection]:
    """Raises OSError, as a transcript's file would."""
    try:
        with closing(apsw.Connection(file, flags=apsw.SQLITE_OPEN_READONLY)) as connection:
            connection.set_busy_timeout(2000)
            yield connection
    except apsw.Error as error:
        raise OSError(f"OpenCode's {file} cannot be read: {error}") from None


def _rows(file: str, query: str, *values: str | int) -> list[Any]:
    if not os.path.isfile(file):
        return []
    with _opened(file) as connection:
        return connection.execute(query, values).fetchall()


def _session(connection: apsw.Connection, session_id: str) -> SessionRow | None:
    """A subagent's counts as its launcher's, and names the prompt at which it began."""
    query = "SELECT parent_id, directory, permission, time_created FROM session WHERE id = ?"
    if not (row := connection.execute(query, (session_id,)).get):
        return None
    parent, folder, permission, created = row
    if not (parent and (launcher := _session(connection, parent))):
        return SessionRow(folder, translation.is_scripted(permission), created)
    start = connection.execute(_TURN_START, (parent, created)).get
    prompt = "SELECT id FROM message WHERE session_id = ? AND time_created = ? ORDER BY id LIMIT 1"
    launched_at = launcher.launched_at or connection.execute(prompt, (parent, start)).get or ""
    return SessionRow(folder, launcher.unattended, created, launched_at)


def _messages(file: str, session: str, start: int) -> Iterator[Message]:
    """A few at a time, each on a new connection: the reader may pause, and change threads."""
    after: tuple[int, str] = (start, "")
    while rows := _rows(
        file,
        """SELECT page.id, page.time_created, CAST(page.data AS BLOB), CAST(part.data AS BLOB)
        FROM (SELECT * FROM message WHERE session_id = ? AND (time_created, id) > (?, ?)
            ORDER BY time_created, id LIMIT 50) AS page
        LEFT JOIN part ON message_id = page.id ORDER BY page.time_created, page.id, part.id""",
        session,
        *after,
    ):
        for (message, created, data), parts in groupby(rows, lambda row: row[:3]):
            yield Message(message, created, data, [row[3] for row in parts if row[3]])
            after = created, message
