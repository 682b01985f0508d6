"""What the importers add to the daemon: `claude-hooks import`."""

import asyncio
import shlex
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Parts
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.config import PgvectorConfig
from claude_hooks.daemon.memory.store.memories import required
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.workspace.trust import trusted_folders
from claude_hooks.providers.errors import ProviderError

Format = Literal["sqlite", "pgvector", "config", "hive-mind", "reflect", "claude-mem", "agents"]


async def import_source(
    runtime: Runtime,
    caller: Caller,
    path: Annotated[
        str | None, Meta(description="A file, a folder or a postgresql:// DSN; else list sources.")
    ] = None,
    *,
    format: Annotated[Format | None, Meta(description="If it is not detected.")] = None,
    dry_run: Annotated[bool, Meta(description="Say what would be done.")] = False,
    place: Place,
) -> Report:
    """Import what another memory tool has stored, or the config of mann1x/claude-hooks."""
    # Imported here, since the daemon's start has no time to spare.
    from claude_hooks.daemon.memory.sources.importers import formats, predecessor
    from claude_hooks.daemon.memory.sources.importers.load import Import
    from claude_hooks.daemon.memory.sources.importers.project_names import ProjectNames

    features = FeatureSet.of(runtime)
    is_postgres = format == "pgvector" or (path or "").startswith(("postgresql://", "postgres://"))
    if not path and not is_postgres:
        configs = await features.run("predecessor config find", caller)
        found = [("config", file) for file in configs.data]
        found += await asyncio.to_thread(formats.usual_places, caller.env, Path(caller.cwd))
        return _listing([(name, where) for name, where in found if format in (None, name)])
    source = caller.path("." if is_postgres else path or "").resolve()
    if not await asyncio.to_thread(source.exists):
        raise UserError(f"there is no {path}; `claude-hooks import` lists the sources it finds")
    if format == "config" or (not format and source.suffix.lower() == ".json"):
        return await features.run(
            "predecessor config take", caller, path=str(source), dry_run=dry_run
        )
    required(runtime)
    forced = await place.key(runtime, caller) if place.project or place.global_ else None
    work = Import(runtime, caller, ProjectNames(runtime, caller, forced), dry_run)
    if not is_postgres:
        trusted = await trusted_folders(runtime)
        await asyncio.to_thread(formats.refuse_untrusted_link, caller.path(path or ""), trusted)
        around = await asyncio.to_thread(formats.Surroundings.of, caller.env, caller.cwd, trusted)
        await work.take(formats.read(source, format, around))
    elif not (dsn := path or runtime.config[PgvectorConfig].dsn):
        raise UserError("give the DSN, as in `claude-hooks import postgresql://USER@HOST/DATABASE`")
    else:
        try:
            async with aclosing(predecessor.read_pgvector(dsn)) as pages:
                async for page in pages:
                    await work.take(page)
        except ProviderError as error:
            raise UserError(f"PostgreSQL cannot be read ({error}); check the DSN") from None
    return await work.finish()


def _listing(found: list[tuple[str, Path]]) -> Report:
    lines = [f"{name:<11} claude-hooks import {shlex.quote(str(path))}" for name, path in found]
    lines = lines or ["No other tool's memory was found in its usual place."]
    lines += ["For Claude Code's earlier sessions, run `claude-hooks import transcripts`."]
    return Report([{"format": name, "path": str(path)} for name, path in found], "\n".join(lines))


PARTS = Parts(commands=[Command("import", import_source)])
