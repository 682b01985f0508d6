"""`memory backup`, the daily backup and their rotation."""

import asyncio
import json
import shutil
import time
from datetime import datetime
from pathlib import Path
from typing import Annotated

import apsw
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.store.memories import (
    DAMAGE_PROBLEM,
    DATABASE_NAME,
    RESTORING,
    Memories,
)
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.providers.memory import snapshots

BACKUP_JOB = "backup"
RESTORING_PREFIX = ".restoring-"
_PROBLEM = "memory-backup"
_FIRST_LOOK_SECONDS, _LOOK_SECONDS = 60, 3600
_SPARE_BYTES = 100 << 20
_DAY_PREFIX = len("memory-YYYYmmdd")


class Backups:
    def __init__(self, _: object) -> None:
        self.lock = asyncio.Lock()  # so that `forget` cannot miss a backup that is being made
        self.started = False


def folder_of(runtime: Runtime) -> Path:
    return runtime.state.backups


def daily(runtime: Runtime) -> list[Path]:
    """Those in our own folder, oldest first."""
    return sorted(folder_of(runtime).glob(f"memory-{'[0-9]' * 8}-[0-9]*.db"))


async def users_own(runtime: Runtime) -> list[Path]:
    """Those that were made elsewhere and are still there."""
    listed = json.loads(await runtime.service(Memories).store.setting("backups") or "[]")
    return await asyncio.to_thread(lambda: list(filter(Path.exists, map(Path, listed))))


async def note_users_own(runtime: Runtime, path: Path) -> None:
    listed = json.dumps(sorted({*map(str, await users_own(runtime)), str(path)}))
    await runtime.service(Memories).store.set_setting("backups", listed)


def set_aside(runtime: Runtime) -> list[Path]:
    """The damaged databases, oldest first."""
    return sorted(runtime.state.root.glob(f"{DATABASE_NAME}.set-aside-*[0-9]"))


def of_postgres(runtime: Runtime) -> list[Path]:
    return sorted(folder_of(runtime).glob("pgvector-[0-9]*.zip"))


async def backup(
    runtime: Runtime,
    caller: Caller,
    file: Annotated[str | None, Meta(description="Where to; else with the daily backups.")] = None,
) -> Report:
    """Make a verified copy of every project's memory, while the daemon runs."""
    target = caller.path(file) if file else None
    if not target and (damage := runtime.service(Memories).unmended_damage()):
        raise UserError(f"this would hide the last good backup, so name a file. {damage}")
    if target and target.is_dir():
        target /= _name_now()
    if target and target.exists():
        raise UserError(f"{target} exists; choose another name")
    if target and not target.parent.is_dir():
        raise UserError(f"{target.parent} is not a folder")
    path, count = await take(runtime, target)
    if target:
        await note_users_own(runtime, target)
    return Report({"file": str(path), "count": count}, f"Backed up {counted(count)} to {path}")


async def take(runtime: Runtime, target: Path | None = None) -> tuple[Path, int]:
    memories = runtime.service(Memories)
    async with runtime.service(Backups).lock:
        folder_of(runtime).mkdir(mode=0o700, exist_ok=True)
        path, source = target or folder_of(runtime) / _name_now(), memories.store.path
        if shutil.disk_usage(path.parent).free < source.stat().st_size + _SPARE_BYTES:
            raise UserError(f"{path.parent} has too little room for a backup; free some disk space")
        try:
            count = await asyncio.to_thread(snapshots.take, source, path)
        except (snapshots.SnapshotError, apsw.Error) as error:
            await memories.check_for_damage()
            raise UserError(
                f"no backup was made, since {error}; run `claude-hooks doctor`"
            ) from None
    runtime.problems.clear(_PROBLEM)
    return path, count


async def start(runtime: Runtime) -> None:
    """Runs again at each change of the config."""
    backups, memories = runtime.service(Backups), runtime.service(Memories)
    if not backups.started:
        backups.started = True
        await asyncio.to_thread(_sweep, runtime)
        if memories.was_missing and daily(runtime):
            message = f"{memories.store.path} was missing or empty, though it has backups"
            fix = f"{RESTORING}; or, to start afresh, `claude-hooks problems ack`"
            runtime.problems.report(DAMAGE_PROBLEM, message, fix)
    await _schedule(runtime, _FIRST_LOOK_SECONDS)


def _sweep(runtime: Runtime) -> None:
    """An interrupted backup or restore leaves a whole copy, which `forget` would miss."""
    for folder in runtime.state.root.glob(f"{RESTORING_PREFIX}*"):
        shutil.rmtree(folder)
    for path in folder_of(runtime).glob(snapshots.PARTIAL.format("*") + "*"):
        path.unlink()


async def _schedule(runtime: Runtime, seconds: float) -> None:
    if runtime.config[MemoryConfig].backups_kept:
        await runtime.jobs.add(BACKUP_JOB, None, key="", delay=seconds)
    else:
        await runtime.jobs.cancel(BACKUP_JOB, "")


async def backup_job(runtime: Runtime, _: None) -> None:
    days = runtime.config[MemoryConfig].backups_kept
    try:
        if days and await _is_due(runtime):
            await take(runtime)
            async with runtime.service(Backups).lock:
                rotate(daily(runtime), days)
    except (UserError, OSError) as error:
        fix = "mend the cause, then run `claude-hooks memory backup`"
        runtime.problems.report(_PROBLEM, f"The daily backup failed: {error}", fix)
    await _schedule(runtime, _LOOK_SECONDS)


def rotate(backups: list[Path], days: int) -> None:
    """Keeps the newest `days` days that have any, so a long absence costs none."""
    kept = sorted({path.name[:_DAY_PREFIX] for path in backups})[-days:]
    for path in backups:
        if path.name[:_DAY_PREFIX] not in kept:
            path.unlink()


async def check(runtime: Runtime) -> Check:
    if made := daily(runtime):
        try:
            async with runtime.service(Backups).lock:
                await asyncio.to_thread(snapshots.count, made[-1])
        except (snapshots.SnapshotError, apsw.Error) as error:
            fix = "delete it, then run `claude-hooks memory backup`"
            return Check("backups", f"{made[-1]} cannot be used: {error}", fix)
        return Check("backups", f"{len(made)}, the newest {made[-1]}")
    daily_on = runtime.config[MemoryConfig].backups_kept
    return Check("backups", "none yet" if daily_on else "none; memory.backups_kept is 0")


async def _is_due(runtime: Runtime) -> bool:
    store, made = runtime.service(Memories).store, daily(runtime)
    damaged = runtime.service(Memories).unmended_damage()
    if damaged or not any(store.sizes.values()):  # it would push the good ones out
        return False
    if not made:
        return True
    stamp = stamp_of(made[-1])
    changed = time.strftime("%Y%m%d-%H%M%S", time.localtime(await store.last_write())) >= stamp
    return changed and made[-1].name[:_DAY_PREFIX] != _name_now()[:_DAY_PREFIX]


def stamp_of(backup: Path) -> str:
    """When it was made, in local time."""
    return backup.stem.removeprefix("memory-")[: len("YYYYmmdd-HHMMSS")]


def _name_now() -> str:
    return f"memory-{datetime.now():%Y%m%d-%H%M%S%f}"[:-3] + ".db"
