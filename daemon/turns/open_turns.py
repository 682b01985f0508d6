"""Which open turns need looking after. A killed terminal sends no event, but most are just busy."""

import asyncio
from collections.abc import Mapping

from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.known import transcript_size
from claude_hooks.daemon.turns.log import TurnLog


class OpenTurns:
    """After a restart nothing is known of them, and so each is stored once more."""

    def __init__(self, runtime: Runtime) -> None:
        self._log = TurnLog(runtime.database)
        self._pids: Recent[str, int] = Recent()  # of each session's host
        self._stored: Recent[str, tuple[str, int]] = Recent()  # its transcript, and the size then

    def note_prompt(self, session: str, pid: str) -> None:
        self._pids.pop(session, None)
        if pid.isdecimal() and len(pid) < 10:
            self._pids[session] = int(pid)

    def note_changed(self, session: str) -> None:
        """A hook has told of something that its transcript may not show yet."""
        self._stored.pop(session, None)

    def note_stored(self, session: str, transcript: str, size: int) -> None:
        self._stored[session] = transcript, size

    async def with_unstored_work(self) -> list[str]:
        return await self._unstored(await self._log.sessions_with_open_turns())

    async def _unstored(self, sessions: list[str]) -> list[str]:
        stored = {one: self._stored.get(one, ("", -1)) for one in sessions}
        return await asyncio.to_thread(_grown, stored) if stored else []

    async def neglected(self) -> list[str]:
        """The sessions that may have died with work that is not stored."""
        sessions = await self._log.sessions_with_open_turns()
        return await self._unstored([one for one in sessions if not self._is_alive(one)])

    def _is_alive(self, session: str) -> bool:
        if session not in self._pids:
            return False
        import psutil  # slow to import

        return psutil.pid_exists(self._pids[session])


def _grown(stored: Mapping[str, tuple[str, int]]) -> list[str]:
    """Blocks, since a transcript may be in a database."""
    return [session for session, (path, size) in stored.items() if transcript_size(path) != size]
