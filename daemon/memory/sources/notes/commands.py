"""`notes add`, `list` and `remove`."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.sources.notes.index import Folder, NotesIndex
from claude_hooks.daemon.memory.sources.notes.watcher import Follower
from claude_hooks.daemon.memory.store.memories import required
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.workspace.nesting import repository_of
from claude_hooks.daemon.workspace.projects import GLOBAL

_KEY = "additionalDirectories"
Given = Annotated[str, Meta(title="DIR", description="A vault or any folder of Markdown.")]


async def add(
    runtime: Runtime,
    caller: Caller,
    folder: Given,
    *,
    project: Annotated[
        str | None, Meta(title="DIR", description="Recall it in this project only, not in all.")
    ] = None,
    global_: Annotated[
        bool, Meta(description="Recall it in all projects, though it is part of a repository.")
    ] = False,
    for_claude: Annotated[
        bool, Meta(description="Add it to Claude Code's additional directories too.")
    ] = False,
) -> Report:
    """Index a folder of Markdown by heading, and follow its edits."""
    required(runtime)
    index, folder = runtime.service(NotesIndex), caller.folder(folder)
    if not project and not global_ and await asyncio.to_thread(_is_part_of_repository, folder):
        project = folder
    key = await Place(project, global_).key(runtime, caller) if project else GLOBAL
    async with index.lock:
        known = {one.folder: one for one in await index.folders()}
        earlier = known.pop(folder, None)
        for other in known:
            if Path(folder).is_relative_to(other) or Path(other).is_relative_to(folder):
                raise UserError(f"it overlaps {other}; run `claude-hooks notes remove` on that")
        granted_in, file = earlier.granted_in if earlier else None, paths.settings_file(caller.env)
        if for_claude and await asyncio.to_thread(_grant, file, folder):
            granted_in = str(file)
        if earlier and earlier.project != key:
            await index.remove(earlier)
        await index.add(one := Folder(folder, key, granted_in))
        await runtime.service(Follower).restart()  # it finishes the work if this is interrupted
        if listing := await index.look(one):
            await index.update(one, listing, caller.progress)
    data, text = await describe(index, one)
    return Report(data, text + (f"\nClaude Code may read it, by {file}." if for_claude else ""))


def _is_part_of_repository(folder: str) -> bool:
    """As a project's docs are. A vault that is kept in git is still about every project."""
    repository = repository_of(folder)
    is_vault = Path(folder, ".obsidian").is_dir()
    return repository is not None and str(repository.top) != folder and not is_vault


async def list_folders(runtime: Runtime, caller: Caller) -> Report:
    """List the folders of notes, and any note that could not be read."""
    required(runtime)
    index = runtime.service(NotesIndex)
    rows = [await describe(index, one) for one in await index.folders()]
    text = "\n".join(text for _, text in rows) or "None yet; run `claude-hooks notes add DIR`."
    return Report([data for data, _ in rows], text)


async def remove(runtime: Runtime, caller: Caller, folder: Given) -> Report:
    """Stop following a folder and drop its memories. The files stay as they are."""
    required(runtime)
    index, folder = runtime.service(NotesIndex), str(caller.path(folder).resolve())
    async with index.lock:
        one = next((one for one in await index.folders() if one.folder == folder), None)
        if one is None:
            raise UserError(f"{folder} is not followed; see `claude-hooks notes list`")
        if one.granted_in:
            await asyncio.to_thread(_revoke, Path(one.granted_in), folder)
        await index.remove(one)
        await runtime.service(Follower).restart()
    return Report({"folder": folder}, f"{folder} is no longer followed or recalled.")


async def describe(index: NotesIndex, one: Folder) -> tuple[dict[str, Any], str]:
    notes, sections, faults = await index.tally(one)
    where = "every project" if one.project == GLOBAL else one.project
    data = {"folder": one.folder, "project": one.project, "notes": notes, "sections": sections}
    size = f"{counted(notes, 'note')} with {counted(sections, 'section')}"
    line = f"{one.folder}: {size}, recalled in {where}."
    return data | {"errors": faults}, "\n  ".join([line, *faults])


def _grant(file: Path, folder: str) -> bool:
    """False if the user had listed it already, in which case it is not ours to remove."""
    from claude_hooks.client.setup import settings  # too slow for every start

    if folder in _listed(file, settings.load(file)):
        return False
    settings.update(file, lambda loaded: _listed(file, loaded).append(folder))
    return True


def _revoke(file: Path, folder: str) -> None:
    from claude_hooks.client.setup import settings

    def change(loaded: dict[str, Any]) -> None:
        with suppress(ValueError):
            _listed(file, loaded).remove(folder)
        if not loaded["permissions"][_KEY]:
            del loaded["permissions"][_KEY]
        if not loaded["permissions"]:
            del loaded["permissions"]

    settings.update(file, change)


def _listed(file: Path, loaded: dict[str, Any]) -> list[Any]:
    permissions = loaded.setdefault("permissions", {})
    listed = permissions.setdefault(_KEY, []) if isinstance(permissions, dict) else None
    if not isinstance(listed, list):
        raise UserError(f'{file} has a "permissions.{_KEY}" that is not a list; correct it')
    return listed
