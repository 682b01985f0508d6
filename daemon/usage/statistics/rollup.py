"""Reading what is new, every five minutes and before each report."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from claude_hooks.client.common import install_record
from claude_hooks.client.common.files import FileStamp, file_stamp, write_atomically
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.processes.worker import Worker
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import known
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
        self.folders: set[Path] = set()  # that sessions and commands have named
        self._runtime = runtime
        self._read: dict[Path, FileStamp] = {}
        self._one_at_a_time = asyncio.Lock()

    async def ingest(self, env: Mapping[str, str] | None = None) -> dict[str, int]:
        """The worker is left alone unless a file has changed."""
        from claude_hooks.daemon.usage.statistics import ledger

        runtime = self._runtime
        self.folders |= set(known.usual_places([env] if env else []))
        async with self._one_at_a_time:
            stamps, hosts = await asyncio.to_thread(self._changed)
            if not stamps:
                return {}
            in_order = sorted(stamps, key=lambda path: stamps[path].modified_ns)
            logs = [path for path in stamps if path not in hosts]
            others = [(path, hosts[path]) for path in in_order if path in hosts]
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

    def _changed(self) -> tuple[dict[Path, FileStamp], dict[Path, str]]:
        """Their stamps, and the hosts of those that are transcripts."""
        if not self.database.exists():
            self._read = {}
        more = (
            Path(one).expanduser() for one in self._runtime.config[UsageConfig].transcript_folders
        )
        logs, hosts = ProxyFiles(self._runtime.state).logs(), {}
        stamps = {path: file_stamp(path) for path in logs}
        usual = known.usual_places(install_record.environments(self._runtime.state, os.environ))
        for folder, host in product({*usual, *self.folders, *more}, known.every()):
            for path in (one for one in host.transcripts.usage_files(folder) if one not in logs):
                stamps[path], hosts[path] = host.transcripts.stamp(path), host.name
        changed = {p: stamp for p, stamp in stamps.items() if stamp and self._read.get(p) != stamp}
        return changed, hosts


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
