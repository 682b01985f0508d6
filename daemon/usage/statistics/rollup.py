"""Reading what is new, every five minutes and before each report."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from claude_hooks.client.common import paths
from claude_hooks.client.common.files import FileStamp, file_stamp, write_atomically
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.processes.worker import Worker
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.usage import limits
from claude_hooks.daemon.usage.config import ProxyFiles
from claude_hooks.daemon.usage.statistics import UsageConfig
from claude_hooks.daemon.workspace.projects import Projects

if TYPE_CHECKING:
    from claude_hooks.daemon.usage.statistics.reports import UsageData

JOB = "usage-rollup"

_SECONDS = 300
_MOST_DAYS_LOGGED = 3650


class Rollups:
    def __init__(self, runtime: Runtime) -> None:
        self.database = runtime.state.root / "usage.db"
        self.folders = {paths.claude_folder() / "projects"}
        self._runtime = runtime
        self._read: dict[Path, FileStamp] = {}
        self._one_at_a_time = asyncio.Lock()

    async def ingest(self, env: Mapping[str, str] | None = None) -> dict[str, int]:
        """The worker is left alone unless a file has changed."""
        from claude_hooks.daemon.usage.statistics import ledger

        runtime = self._runtime
        self.folders |= {paths.claude_folder(env) / "projects"} if env else set()
        async with self._one_at_a_time:
            if not (stamps := await asyncio.to_thread(self._changed)):
                return {}
            logs = [one for one in stamps if one.parent == ProxyFiles(runtime.state).folder]
            others = sorted(stamps.keys() - logs, key=lambda path: stamps[path].modified_ns)
            sources = ledger.Sources(logs, others, runtime.config[General].disable_marker_filename)
            counts = await runtime.service(Worker).call(ledger.ingest, self.database, sources)
            self._read |= {} if counts["unreadable_files"] else stamps
            return counts

    async def usage(self, env: Mapping[str, str] | None = None) -> "UsageData":
        from claude_hooks.daemon.usage.statistics.reports import UsageData

        runtime = self._runtime
        await self.ingest(env)
        projects = runtime.service(Projects)
        label = await projects.labeller()
        names = {folder: label(key) for key, folder in (await projects.known()).items() if folder}
        return UsageData(
            self.database, runtime.config[UsageConfig], limits.stored(runtime.state), names
        )

    def _changed(self) -> dict[Path, FileStamp]:
        if not self.database.exists():
            self._read = {}
        more = (
            Path(one).expanduser() for one in self._runtime.config[UsageConfig].transcript_folders
        )
        found = ProxyFiles(self._runtime.state).logs()
        for folder in {*self.folders, *more}:
            for parent, _, names in os.walk(folder):
                found += [Path(parent, name) for name in names if name.endswith(".jsonl")]
        stamps = {path: stamp for path in found if (stamp := file_stamp(path))}
        return {path: stamp for path, stamp in stamps.items() if self._read.get(path) != stamp}


async def schedule(runtime: Runtime) -> None:
    """One that is waiting keeps its time, or frequent restarts would put it off for ever."""
    if not any(group["kind"] == JOB for group in await runtime.jobs.summary()):
        await runtime.jobs.add(JOB, None, key="", delay=_SECONDS)


async def roll_up(runtime: Runtime, _: None) -> None:
    roller = runtime.service(Rollups)
    await roller.ingest()
    await _log_health(runtime, roller)
    await runtime.jobs.add(JOB, None, key="", delay=_SECONDS)


async def _log_health(runtime: Runtime, roller: Rollups) -> None:
    """A line for each day that has ended, also those that the machine slept through."""
    from claude_hooks.daemon.usage.statistics import reports

    path, today, lines = runtime.state.root / "health.log", date.today(), []
    last = today - timedelta(days=2)
    with suppress(OSError, ValueError, IndexError):
        lines = path.read_text("utf-8").splitlines()
        last = date.fromisoformat(lines[-1][:10])
    missing = range(min((today - last).days - 1, 31), 0, -1)
    if missing and roller.database.exists():
        usage = await roller.usage()
        for back in missing:
            day = today - timedelta(days=back)
            lines.append((await runtime.service(Worker).call(reports.health, usage, day))["line"])
            log.info("health %s", lines[-1])
        text = "".join(f"{line}\n" for line in lines[-_MOST_DAYS_LOGGED:])
        write_atomically(path, text.encode(), sync=False)
