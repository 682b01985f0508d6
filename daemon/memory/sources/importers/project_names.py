"""From what a source calls a project to our key for it."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from claude_hooks.client.common import builtin_memory, optout, paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.client.setup import settings
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.memory.sources.importers import claude_mem
from claude_hooks.daemon.workspace.projects import Project, Projects

UNMATCHED = "imported:"
NOWHERE = ""  # the key of what names no project, unless the user has chosen one


class ProjectNames:
    def __init__(self, runtime: Runtime, caller: Caller, forced: str | None) -> None:
        self._runtime, self._caller, self._forced = runtime, caller, forced
        self._projects = runtime.service(Projects)
        self._placed: dict[str, Project | None] = {"": Project(forced or NOWHERE, "")}
        self._folders: set[str] | None = None

    async def place(self, called: str) -> Project | None:
        """None where an opt-out marker covers it."""
        if called not in self._placed:
            self._placed[called] = await self._find(called)
        return self._placed[called]

    async def _find(self, called: str) -> Project | None:
        is_path = os.path.isabs(called) or PureWindowsPath(called).is_absolute()
        folder = called if is_path else await self._folder_named(called)
        exists = bool(folder) and await asyncio.to_thread(os.path.isdir, folder)
        marker = self._runtime.config[General].disable_marker_filename
        if exists and not optout.allows(optout.kept_in(folder, marker), "memory"):
            return None
        if self._forced:
            return Project(self._forced, folder)
        if exists:
            return await self._projects.meant_by(self._caller, folder, registers=True)
        if os.path.isabs(folder):  # it is gone, as a worktree of a known project may be
            return await self._projects.at(folder, folder, self._caller.env)
        known = [
            key for key, seen in (await self._projects.known()).items() if seen == folder != ""
        ]
        unmatched = UNMATCHED + redact(_without_worktree(called))
        key = known[0] if known else f"path:{folder}" if folder else unmatched
        return await self._projects.named(storable(key), folder)

    async def _folder_named(self, name: str) -> str:
        """Among those that we or Claude Code have seen. Empty unless just one fits."""
        if self._folders is None:
            self._folders = {self._caller.cwd, *await self._projects.folders()}
            self._folders |= await asyncio.to_thread(self._claude_codes_folders)
        fitting = [
            folder
            for folder in self._folders
            if name in (Path(folder).name, builtin_memory.folder_name(folder))
        ]
        if not fitting and (repository := _without_worktree(name)) != name:
            return await self._folder_named(repository)
        return fitting[0] if len(fitting) == 1 else ""

    def _claude_codes_folders(self) -> set[str]:
        path = paths.claude_json(self._caller.env)
        with suppress(OSError, UserError):
            projects = settings.parse_object(path, path.read_bytes()).get("projects")
            return set(projects) if isinstance(projects, dict) else set()
        return set()


def _without_worktree(name: str) -> str:
    """From another source, a name with a slash may be OWNER/REPOSITORY."""
    is_worktree = isinstance(name, claude_mem.ProjectName) and name.count("/") == 1
    return name.partition("/")[0] if is_worktree else name
