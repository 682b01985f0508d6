"""The daemon's way to the project that a model is asked about."""

import asyncio
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from claude_hooks.client.common import optout
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.processes.worker import Worker
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.opinions.agent import citations
from claude_hooks.daemon.opinions.agent.citation_forms import may_cite
from claude_hooks.daemon.opinions.agent.files import VisibleFiles
from claude_hooks.daemon.workspace.git import files_in

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_FRESH_SECONDS = 5


class Workspace:
    def __init__(self, runtime: Runtime, root: str, env: Mapping[str, str]) -> None:
        self.runtime, self.root, self.env = runtime, root, env
        self._marker = runtime.config[General].disable_marker_filename
        if marker := optout.nearest_marker(root, self._marker):
            raise UserError(f"{marker} keeps this project from other models; delete it to ask")
        self._listed: list[str] = []
        self._listed_at = -float("inf")
        self._listing = asyncio.Lock()

    @property
    def is_project(self) -> bool:
        return not Path.home().resolve().is_relative_to(self.root)

    async def look(self, how: Callable[[VisibleFiles, *Arguments], T], *arguments: *Arguments) -> T:
        """`how` runs in the worker process."""
        async with self._listing:
            if self.is_project and time.monotonic() > self._listed_at + _FRESH_SECONDS:
                self._listed = await files_in(self.runtime, Path(self.root), self.env)
                self._listed_at = time.monotonic()
        files = VisibleFiles(self.root, self._listed, self._marker)
        return await self.runtime.service(Worker).call(how, files, *arguments)

    async def checked(self, text: str) -> citations.Checked:
        if not may_cite(text):
            return citations.Checked(text, [])
        return await self.look(citations.check, text)
