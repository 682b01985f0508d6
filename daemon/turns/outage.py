"""While turns cannot be saved: telling each session, and holding what its hooks saw."""

import asyncio
from collections import deque
from contextlib import suppress

import apsw

from claude_hooks.client.common.session_facts import UNSAVED_TURNS
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB, HookReport
from claude_hooks.daemon.turns.recorder import Recorder
from claude_hooks.daemon.turns.recovery import recover
from claude_hooks.providers.database import DAMAGED

DISK_FAULTS = (
    OSError,
    apsw.FullError,
    apsw.IOError,
    apsw.ReadOnlyError,
    apsw.CantOpenError,
    apsw.PermissionsError,
    apsw.BusyError,
    *DAMAGED,
)

_PROBLEM = "turns-unsaved"
_FIX = "free some disk space, or make that folder writable; the turns then come back by themselves"
_FIX_OF_DAMAGE = "none is needed; the database is being replaced, and the turns come back"
_RETRY_SECONDS = 1.0
_MOST_HELD = 10_000  # past that, the transcripts alone give them


class CaptureOutage:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._held: deque[HookReport] = deque(maxlen=_MOST_HELD)
        self._told: set[str] = set()  # sessions
        self._notice = ""
        self._retrying: asyncio.Task[None] | None = None

    def reset(self) -> None:
        """An earlier run's problem goes, since each start recovers what it can."""
        if self._retrying is None:
            self._runtime.problems.clear(_PROBLEM)

    def begin(self, error: Exception, unsaved: HookReport | None = None) -> None:
        if unsaved:
            self._held.append(unsaved)
        if self._retrying is None:
            message = f"{UNSAVED_TURNS} {self._runtime.state} ({error})"
            fix = _FIX_OF_DAMAGE if isinstance(error, DAMAGED) else _FIX
            self._notice = f"claude-hooks: {message}. Fix: {fix}."
            problems = self._runtime.problems
            problems.report(_PROBLEM, message, fix)
            problems.mark_told([one for one in problems.all() if one.key == _PROBLEM])
            self._retrying = self._runtime.spawn(self._retry())

    def notice_for(self, call: Call[Event]) -> Reply | None:
        """Other problems are told once in all. Of this one, every session must hear."""
        session = call.event.session_id
        if self._retrying is None or session in self._told or not call.event.takes_notice:
            return None

        async def mark_told(_: set[str]) -> None:
            self._told.add(session)

        return Reply(notice=self._notice, on_delivered=mark_told)

    async def _retry(self) -> None:
        runtime = self._runtime
        try:
            while True:
                await asyncio.sleep(_RETRY_SECONDS)
                with suppress(*DISK_FAULTS, apsw.SQLError):  # the last while a file is replaced
                    await self._write_held()
                    await recover(runtime)
                    if not self._held:
                        break
            runtime.problems.clear(_PROBLEM)
        finally:
            self._retrying = None
            self._told.clear()

    async def _write_held(self) -> None:
        runtime = self._runtime
        runtime.service(Recorder).facts.write_held()
        while self._held:
            await runtime.jobs.add(CAPTURE_JOB, self._held[0])
            self._held.popleft()
        await runtime.jobs.retry_failed(CAPTURE_JOB)
