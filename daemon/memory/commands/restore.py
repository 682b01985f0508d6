"""`memory restore`."""

import asyncio
import tempfile
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import apsw
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import mask_named
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.links import Links
from claude_hooks.daemon.memory.erasure.masked_memories import masked_memory
from claude_hooks.daemon.memory.rules import attendance
from claude_hooks.daemon.memory.store import backups
from claude_hooks.daemon.memory.store.bulk_load import Loader
from claude_hooks.daemon.memory.store.memories import DAMAGE_PROBLEM, Memories
from claude_hooks.daemon.memory.sync import exchange
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.memory import snapshots
from claude_hooks.providers.memory.records import Filter
from claude_hooks.providers.memory.sqlite import SqliteStore

_SALVAGED_AT_ONCE = 500
_masked = partial(masked_memory, mask_named)  # a backup may be older than a `memory mask`
_COPIES = ("backups", "exported", "reflected")  # settings that tell `forget` where copies went


async def restore(
    runtime: Runtime,
    caller: Caller,
    file: Annotated[str | None, Meta(description="A backup; else the newest daily one.")] = None,
    *,
    replace: Annotated[
        bool, Meta(description="Also undo all that was stored or changed since.")
    ] = False,
    salvage: Annotated[
        bool, Meta(description="Take what can be read of a damaged file; else the one set aside.")
    ] = False,
) -> Report:
    """Bring back what a backup holds, apart from what was forgotten. Newer memories stay."""
    if replace and salvage:
        raise UserError("give --replace or --salvage, not both")
    # The newest daily backup only adds what the user had. Any other may hold any rules.
    overseen = attendance.command(runtime, caller, is_on_rules=bool(file) or replace)
    # Its working copy is cleaned once, at the start, so nothing may be forgotten until it is done.
    async with runtime.service(Erasures).lock, overseen:
        return await _restore(runtime, caller, file, replace=replace, salvage=salvage)


async def _restore(
    runtime: Runtime, caller: Caller, file: str | None, *, replace: bool, salvage: bool
) -> Report:
    memories = runtime.service(Memories)
    path = caller.path(file) if file else _set_aside(runtime) if salvage else _newest(runtime)
    if not path.is_file():
        raise UserError(f"there is no file {path}")
    with tempfile.TemporaryDirectory(
        prefix=backups.RESTORING_PREFIX, dir=runtime.state.root
    ) as folder:
        scratch = Path(folder, "memory.db")
        if salvage:
            return await _salvage(runtime, caller, path, scratch)
        try:
            held, left_out = await asyncio.to_thread(
                snapshots.prepare, path, scratch, memories.is_forgotten, _masked
            )
        except (snapshots.SnapshotError, apsw.Error) as error:
            made = backups.daily(runtime)
            older = made[: made.index(path)] if path in made else []
            advice = f"try {older[-1]}" if older else "`memory import` is for JSON Lines"
            advice += ", and --salvage takes what can be read of a damaged file"
            raise UserError(f"{path} was not restored, since {error}; {advice}") from None
        occupied = any(memories.store.sizes.values())
        before = (await backups.take(runtime))[0] if replace and occupied else None
        if replace:
            restored = held
            await _replace(runtime, scratch)
        else:
            restored = await _merge(runtime, caller, scratch, held)
    if path.parent != backups.folder_of(runtime):
        await backups.note_users_own(runtime, path)
    runtime.problems.clear(DAMAGE_PROBLEM)
    log.info("store %d restored", restored)
    said = f"Restored {counted(restored)} from {path}."
    said += f" {held - restored:,} already stored." if held > restored else ""
    said += f" {left_out:,} forgotten and left out." if left_out else ""
    said += f" What was there before is in {before}." if before else ""
    data = {"file": str(path), "restored": restored, "known": held - restored}
    return Report(data | {"forgotten": left_out, "before": before and str(before)}, said)


async def _salvage(runtime: Runtime, caller: Caller, path: Path, scratch: Path) -> Report:
    loader = Loader(runtime, holds_lock=True)
    try:
        with closing(snapshots.salvage(path, scratch)) as readable:
            while batch := await asyncio.to_thread(
                lambda: list(islice(readable, _SALVAGED_AT_ONCE))
            ):
                await loader.load([(_masked(memory), None) for memory in batch])
                await caller.progress("Salvaging", loader.outcomes.total())
    except (snapshots.SnapshotError, apsw.Error) as error:
        raise UserError(f"nothing can be read of {path}, since {error}") from None
    await loader.finish()
    read, restored = loader.outcomes.total(), loader.outcomes["added"]
    if read:
        runtime.problems.clear(DAMAGE_PROBLEM)
    said = f"Could read {counted(read)} of {path}, and restored {restored:,}. Some may be lost:"
    said += " `claude-hooks memory restore` and `claude-hooks import transcripts` fill the gaps."
    return Report({"file": str(path), "restored": restored, "read": read}, said)


def _set_aside(runtime: Runtime) -> Path:
    if kept := backups.set_aside(runtime):
        return kept[-1]
    raise UserError("no database has been set aside; name the damaged file")


def _newest(runtime: Runtime) -> Path:
    if made := backups.daily(runtime):
        return made[-1]
    raise UserError(
        f"there is no backup in {backups.folder_of(runtime)}; name a file, add --salvage, or run"
        " `claude-hooks import transcripts`"
    )


async def _replace(runtime: Runtime, scratch: Path) -> None:
    memories = runtime.service(Memories)
    with runtime.service(Links).pause():
        with suppress(apsw.Error, snapshots.SnapshotError):  # it may be replaced for being damaged
            await asyncio.to_thread(snapshots.carry_over, memories.store.path, scratch, _COPIES)
        await memories.replace_with(scratch)
        await exchange.start(runtime)
    await runtime.service(Projects).note(memories.store.sizes)


async def _merge(runtime: Runtime, caller: Caller, scratch: Path, total: int) -> int:
    source, loader = SqliteStore(scratch), Loader(runtime, holds_lock=True)
    try:
        await source.open()
        same_space = source.embedder == runtime.service(Memories).store.embedder
        async for page in source.pages(Filter()):
            matrices = await source.vectors_of(list(page)) if same_space else {}
            await loader.load([(memory, matrices.get(row)) for row, memory in page.items()])
            await caller.progress("Restoring", loader.outcomes.total(), total)
    finally:
        await source.close()
    await loader.finish()
    return loader.outcomes["added"]
