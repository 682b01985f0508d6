"""Small facts about a session that outlive the daemon, such as its title."""

import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import cast

from claude_hooks.daemon.core.kept_text import Hint, Piece, RemainingCopy
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.providers.database import Migration

TITLE, AGENT_NAME = "title", "agent name"  # those that we gave it

_KEPT_SECONDS = 90 * 24 * 3600

MIGRATIONS = (
    Migration(
        "session_notes",
        """CREATE TABLE session_notes (session TEXT, name TEXT, value TEXT NOT NULL,
            time REAL NOT NULL, PRIMARY KEY (session, name)) WITHOUT ROWID;
        CREATE INDEX session_notes_by_age ON session_notes (time)""",
    ),
)


class SessionNotes:
    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self._cache: Recent[str, dict[str, str]] = Recent()

    async def get(self, session: str, name: str) -> str:
        return (await self._of(session)).get(name, "")

    async def set(self, session: str, name: str, value: str) -> None:
        await self.update(session, {name: value})

    async def update(self, session: str, notes: Mapping[str, str]) -> None:
        (await self._of(session)).update(notes)
        await self._database.query(
            "DELETE FROM session_notes WHERE time < ?; INSERT OR REPLACE INTO session_notes VALUES "
            + ", ".join(["(?, ?, ?, ?)"] * len(notes)),
            time.time() - _KEPT_SECONDS,
            *(value for note in notes.items() for value in (session, *note, time.time())),
        )

    async def all_named(self, name: str) -> dict[str, str]:
        """By session, the latest last."""
        query = "SELECT session, value FROM session_notes WHERE name=? AND value!='' ORDER BY time"
        return dict(await self._database.query(query, name))

    async def _of(self, session: str) -> dict[str, str]:
        query = "SELECT name, value FROM session_notes WHERE session = ?"
        stored = {} if session in self._cache else dict(await self._database.query(query, session))
        return self._cache.renewed(session, stored)


class NoteStore:
    """The notes of these names, for `forget`. `read` gets a session and its note."""

    places = ("state.db:session_notes",)

    def __init__(self, label: str, names: Sequence[str], read: Callable[[str, str], Piece]) -> None:
        self.label, self._names, self._read = label, names, read

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        for name in self._names:
            page = []
            for session, note in (await runtime.service(SessionNotes).all_named(name)).items():
                page.append(piece := self._read(session, note))
                piece.key, piece.session = (session, name), session
            yield page

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        for piece in pieces:
            session, name = cast(tuple[str, str], piece.key)
            await runtime.service(SessionNotes).set(session, name, "")
        return []
