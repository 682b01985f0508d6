"""`pgvector backup`, `restore` and `canary`."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.breaker import UnavailableError, cause_of
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.config import CANARY, PgvectorConfig
from claude_hooks.daemon.memory.store import backups
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.vectors import PASSAGE_TOKENS
from claude_hooks.daemon.memory.sync.migrate import opened
from claude_hooks.daemon.memory.sync.outbox import space_of
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.providers.backends import Change, Search
from claude_hooks.providers.backends.postgres import backup as archive
from claude_hooks.providers.backends.postgres import searching
from claude_hooks.providers.backends.postgres.backend import Postgres
from claude_hooks.providers.backends.postgres.pool import Connection
from claude_hooks.providers.backends.postgres.schema import Schema
from claude_hooks.providers.errors import ProviderError, RefusedError
from claude_hooks.providers.memory.records import Memory

_CANARYS = "-canary"  # ends the names of the backups that are rotated
_PROBE_PROJECT = "claude-hooks:canary"
_LONGEST_SECONDS = 3600


async def backup(
    runtime: Runtime,
    caller: Caller,
    file: Annotated[str | None, Meta(description="Where to; else with the other backups.")] = None,
) -> Report:
    """Copy all that PostgreSQL holds of ours into one file."""
    target = caller.path(file) if file else _next_file(runtime)
    target = target / _next_file(runtime).name if target.is_dir() else target
    if target.exists() or not target.parent.is_dir():
        raise UserError(f"{target} exists, or its folder does not; choose another name")
    async with _postgres(runtime) as server, server.pool.connection() as connection:
        count = (await archive.take(connection, server.schema, target)).memories
    if file:
        await backups.note_users_own(runtime, target)
    return Report({"file": str(target), "count": count}, f"Backed up {counted(count)} to {target}")


async def restore(
    runtime: Runtime,
    caller: Caller,
    file: Annotated[str, Meta(description="A file from `pgvector backup`.")],
    *,
    replace: Annotated[bool, Meta(description="Even if the database holds memories.")] = False,
) -> Report:
    """Load a backup into PostgreSQL. Each machine then sends again what is newer."""
    if not (source := caller.path(file)).is_file():
        raise UserError(f"there is no file {source}")
    async with _postgres(runtime) as server, server.pool.connection() as connection:
        if not replace and (held := await archive.count(connection, server.schema)):
            raise UserError(f"the database holds {counted(held)}; add --replace to overwrite them")
        async with connection.transaction():
            count = (await archive.restore(connection, server.schema, source, index=True)).memories
        await server.remove_unseen()  # a canary's backup holds its probe
    return Report(
        {"file": str(source), "count": count}, f"Restored {counted(count)} from {source}."
    )


async def canary(runtime: Runtime, caller: Caller) -> Report:
    """Store a probe, find it, make a backup, and find the probe in a trial restore of that."""
    path, count = await run_canary(runtime)
    said = f"The probe was found, and so it was in a restore of {path} ({counted(count)})."
    return Report({"file": str(path), "count": count}, said)


async def run_canary(runtime: Runtime) -> tuple[Path, int]:
    target = _next_file(runtime, _CANARYS)
    try:
        async with asyncio.timeout(_LONGEST_SECONDS), _postgres(runtime) as server:
            count = await _prove(runtime, server, target)
    except (ProviderError, OSError) as error:
        target.unlink(missing_ok=True)
        message = f"The pgvector canary failed: {cause_of(error)}"
        fix = "mend the cause, then run `claude-hooks pgvector canary`"
        runtime.problems.report_outage(CANARY, message, fix)
        raise UserError(message) from None
    runtime.problems.clear(CANARY)
    await runtime.service(Memories).store.set_setting(CANARY, time.time())
    own = [path for path in backups.of_postgres(runtime) if path.stem.endswith(_CANARYS)]
    for old in own[: -runtime.config[PgvectorConfig].backups_kept]:
        old.unlink()
    return target, count


async def _prove(runtime: Runtime, server: Postgres, target: Path) -> int:
    word, vectors, space = os.urandom(8).hex(), None, space_of(runtime)
    probe = Memory(id=f"canary-{word}", text=f"Canary {word}", project=f"{_PROBE_PROJECT}:{word}")
    if model := await runtime.service(Memories).vectors.ready():
        with suppress(UnavailableError):
            vectors = await model.passages([probe.text], PASSAGE_TOKENS)
    searches = {"its words": Search(word, (probe.project,), 1)}
    if vectors is not None:
        searches["its vector"] = Search("", (probe.project,), 1, space, vectors[0])

    async def find(connection: Connection, schema: Schema, where: str) -> None:
        for means, search in searches.items():
            if [one.memory for one in await searching.search(connection, schema, search)] != [
                probe
            ]:
                raise RefusedError(f"a stored probe was not found by {means} in {where}")

    await server.store_unseen([Change(probe.id, probe, vectors)], space)
    try:
        async with server.pool.connection() as connection:
            await find(connection, server.schema, "the database")
            await archive.take(connection, server.schema, target)
            trial, scratch = connection.transaction(), Schema(f"claude_hooks_trial_{word}")
            await trial.start()
            try:  # never committed, so that not even a crash leaves a copy behind
                await scratch.create(connection)
                count = (await archive.restore(connection, scratch, target, index=False)).memories
                await find(connection, scratch, "the restored backup")
            finally:
                await trial.rollback()
    finally:
        await server.remove_unseen(probe.id)
    return count


@asynccontextmanager
async def _postgres(runtime: Runtime) -> AsyncIterator[Postgres]:
    async with opened(runtime, "pgvector") as link:
        assert isinstance(link.backend, Postgres)
        yield link.backend


def _next_file(runtime: Runtime, ending: str = "") -> Path:
    backups.folder_of(runtime).mkdir(mode=0o700, exist_ok=True)
    return backups.folder_of(runtime) / f"pgvector-{datetime.now():%Y%m%d-%H%M%S%f}{ending}.zip"
