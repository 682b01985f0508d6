"""Taking in the events that shims spooled while the daemon was away."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from claude_hooks.client import spool
from claude_hooks.client.common.hosts import CLAUDE
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.dispatch import call_for, dispatch, report_oversized
from claude_hooks.daemon.core.serving.views import is_elsewhere
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.decoding import decode


class _Origin(msgspec.Struct):
    start_folder: str = ""
    attended: bool = True


class _Spooled(msgspec.Struct):
    event: str
    host: str = CLAUDE
    time: float = 0
    payload: dict[str, Any] = {}
    origin: _Origin | None = None  # where only the session's environment has told it
    transcript_size: int = 0
    repository: str = ""
    view: str = ""
    oversized: int = 0


class SpoolReplay:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._task: asyncio.Task[None] | None = None

    def poke(self) -> None:
        """Starts a replay if anything is spooled. Cheap enough for every request."""
        with suppress(FileNotFoundError):
            if (not self._task or self._task.done()) and os.listdir(self._runtime.state.spool):
                self._task = self._runtime.spawn(self._drain())

    async def _drain(self) -> None:
        runtime, folder = self._runtime, self._runtime.state.spool
        (folder / spool.TOLD).unlink(missing_ok=True)
        if (dropped := folder / spool.DROPPED).exists():
            runtime.problems.report(
                "spool-full",
                f"{dropped.stat().st_size} events were dropped because the spool was full",
                "none is needed; their turns are taken from their transcripts",
                incident=True,
            )
            dropped.unlink()
        if RunningFeatures.of(runtime).spool_must_wait():
            return  # its events wait until it can start
        for path in await asyncio.to_thread(spool.waiting, runtime.state):
            if not await self._replay(path):
                return
            path.unlink()

    async def _replay(self, path: Path) -> bool:
        try:
            record = decode(await asyncio.to_thread(path.read_bytes), _Spooled)
            payload = msgspec.json.encode(record.payload)
            heard = known.named(record.host).hear(payload, record.event, {})
        except ValueError as error:
            message = f"A spooled event was damaged and has been dropped ({error})"
            self._runtime.problems.report("spool", message, "none is needed", incident=True)
            return True
        if record.oversized:
            report_oversized(self._runtime, record.event)
        if record.oversized or not heard.events:
            return True
        log.info("replay %s from the spool", record.event)
        heard = heard._replace(transcript_size=record.transcript_size)
        if record.origin:
            heard = heard._replace(**msgspec.structs.asdict(record.origin))
        if record.repository and not await asyncio.to_thread(os.path.isdir, heard.events[0].cwd):
            heard = heard._replace(start_folder=record.repository)
        call = call_for(heard.events[0], heard, record.time, {})
        call = msgspec.structs.replace(call, host=record.host, elsewhere=is_elsewhere(record.view))
        return (await dispatch(self._runtime, call, spooled=True)).saved
