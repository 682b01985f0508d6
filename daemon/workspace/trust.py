"""Which folders the user trusts, and finding programs without running an untrusted one."""

import asyncio
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from ...providers.database import Migration
from ..claude.events import Event
from ..core.feature import Call
from ..core.runtime import Runtime
from .nesting import repository_of, session_repository

MIGRATIONS = (Migration("trust", "CREATE TABLE trusted_folders (folder TEXT PRIMARY KEY)"),)


class Distrusted(Struct, frozen=True):
    """A signal: whatever runs in this folder must stop."""

    folder: str


class Trusted:
    """Held in memory, since some features ask at every prompt."""

    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self._folders: set[str] | None = None
        self._turn = asyncio.Lock()

    async def folders(self) -> set[str]:
        async with self._turn:
            if self._folders is None:
                rows = await self._database.query("SELECT folder FROM trusted_folders")
                self._folders = {folder for (folder,) in rows}
            return self._folders

    async def change(self, folder: str, trusted: bool) -> None:
        grant = "INSERT OR IGNORE INTO trusted_folders VALUES (?)"
        revoke = "DELETE FROM trusted_folders WHERE folder = ?"
        async with self._turn:
            self._folders = None
            await self._database.query(grant if trusted else revoke, folder)


def project_folder(call: Call[Event]) -> str:
    """The folder that `trust` would be about."""
    repository = session_repository(call.cwd, call.start_folder)
    return str(repository.top) if repository else call.start_folder


def top_of(folder: str) -> str:
    """The same, for a command."""
    return str(repository.top) if (repository := repository_of(folder)) else folder


async def is_trusted(runtime: Runtime, folder: str) -> bool:
    """Trust belongs to a folder, not a project key: any repository can claim any origin."""
    return folder in await runtime.service(Trusted).folders()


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
    places = Path(program).parent.resolve(), Path(program).resolve()
    return folder != "/" and any(place.is_relative_to(folder) for place in places)
