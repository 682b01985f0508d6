"""Which folders the user trusts, and finding programs without running an untrusted one."""

import asyncio
import os
import shutil
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.workspace.folder_stamps import FolderStamp, birth_of
from claude_hooks.daemon.workspace.nesting import (
    holds_home,
    repository_of,
    session_repository,
)
from claude_hooks.providers.database import Migration

LEADS_OUT = "is a link out of a repository that is not trusted; run `claude-hooks trust` there"

MIGRATIONS = (
    Migration("trust", "CREATE TABLE trusted_folders (folder TEXT PRIMARY KEY)"),
    Migration(
        "trusted births",
        """ALTER TABLE trusted_folders ADD COLUMN birth TEXT;
        ALTER TABLE trusted_folders ADD COLUMN since REAL;
        UPDATE trusted_folders SET since = unixepoch('subsec')""",
    ),
)


class Distrusted(Struct, frozen=True):
    """A signal: whatever runs in this folder must stop."""

    folder: str


class _Grant(Struct, frozen=True):
    birth: str | None  # of what was trusted. None if an earlier version recorded it
    since: float

    def is_for(self, birth: FolderStamp) -> bool:
        return self.birth == _spelled(birth) if self.birth else not birth.is_after(self.since)


class Trusted:
    """Held in memory, since some features ask at every prompt."""

    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self._grants: dict[str, _Grant] | None = None
        self._turn = asyncio.Lock()
        self.lapsed: set[str] = set()  # replaced since they were trusted; the user is yet to hear

    async def grants(self) -> Mapping[str, _Grant]:
        async with self._turn:
            if self._grants is None:
                rows = await self._database.query("SELECT * FROM trusted_folders")
                self._grants = {folder: _Grant(birth, since) for folder, birth, since in rows}
            return self._grants

    async def change(self, folder: str, trusted: bool) -> None:
        async with self._turn:
            self._grants = None
            self.lapsed.discard(folder)
            if trusted and (birth := _birth_of_checkout(folder)):
                grant = "INSERT OR REPLACE INTO trusted_folders VALUES (?, ?, ?)"
                await self._database.query(grant, folder, _spelled(birth), time.time())
            else:
                await self._database.query("DELETE FROM trusted_folders WHERE folder = ?", folder)


def _birth_of_checkout(folder: str) -> FolderStamp | None:
    return birth_of(os.path.join(folder, ".git")) or birth_of(folder)


def _spelled(birth: FolderStamp) -> str:
    return str(birth.nanoseconds) if birth.nanoseconds else f"inode {birth.inode}"


def project_folder(call: Call[Event]) -> str:
    """The folder that `trust` would be about."""
    repository = session_repository(call.cwd, call.start_folder)
    return str(repository.top) if repository else call.start_folder


def top_of(folder: str) -> str:
    """The same, for a command."""
    return str(repository.top) if (repository := repository_of(folder)) else folder


async def is_trusted(runtime: Runtime, folder: str) -> bool:
    """Trust belongs to a folder, not a project key: any repository can claim any origin.

    It ends when another folder or repository takes that path.
    """
    trusted = runtime.service(Trusted)
    grant = (await trusted.grants()).get(folder)
    if grant is None or (birth := _birth_of_checkout(folder)) is None:
        return False
    if not grant.is_for(birth):
        await set_trusted(runtime, folder, False)
        trusted.lapsed.add(folder)
        return False
    return True


async def trusted_folders(runtime: Runtime) -> set[str]:
    granted = list(await runtime.service(Trusted).grants())
    return {folder for folder in granted if await is_trusted(runtime, folder)}


def is_untrusted_link(path: Path, trusted: Collection[str]) -> bool:
    """Whether it leads out of an untrusted repository, and so could be any of the user's files."""
    for link in filter(Path.is_symlink, (path, *path.parents)):
        repository = repository_of(str(link.parent.resolve()))
        if (
            repository
            and str(repository.top) not in trusted
            and not holds_home(repository)
            and not link.resolve().is_relative_to(repository.top)
        ):
            return True
    return False


async def set_trusted(runtime: Runtime, folder: str, trusted: bool) -> None:
    await runtime.service(Trusted).change(folder, trusted)
    if not trusted:
        await runtime.tell(Distrusted(folder))


async def find_program(
    runtime: Runtime, name: str, env: Mapping[str, str], project_folder: str
) -> str | None:
    """Looks on the session's PATH, passing over what lies inside an untrusted project."""
    for folder in filter(os.path.isabs, [*os.get_exec_path(env), *os.defpath.split(os.pathsep)]):
        if os.name != "nt" and not os.access(f"{folder}/{name}", os.X_OK):
            continue  # `which` takes ten times as long to say so
        program = shutil.which(name, path=folder)
        if program and (
            not _is_inside(program, project_folder) or await is_trusted(runtime, project_folder)
        ):
            return program
    return None


async def named_program(
    runtime: Runtime, name: str, env: Mapping[str, str], project_folder: str
) -> str | None:
    """One that the user's own config names: by its whole path, or to be looked for."""
    if os.path.isabs(path := os.path.expanduser(name)):  # noqa: ASYNC240
        return path
    return None if os.path.dirname(name) else await find_program(runtime, name, env, project_folder)


def _is_inside(program: str, folder: str) -> bool:
    within = os.path.normcase(os.path.join(os.path.normpath(folder), ""))  # pathlib is far slower
    places = map(os.path.realpath, (os.path.dirname(program), program))
    return folder != "/" and any(
        os.path.normcase(os.path.join(place, "")).startswith(within) for place in places
    )
