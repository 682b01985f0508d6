"""Setting up an integration: its optional packages, and settings from other tools' variables."""

import asyncio
import importlib
import importlib.util
import os
import shlex
import sys
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from ...client.errors import UserError
from ...client.redact import redact
from ...providers.child import run_briefly
from ...providers.errors import RefusedError
from ..core import config
from ..core.commands import Caller
from ..core.host import Host
from . import installed, settings

_PIP_SECONDS = 600


class Extra(Struct, frozen=True):
    name: str  # in pyproject.toml
    module: str

    @property
    def is_installed(self) -> bool:
        importlib.invalidate_caches()
        return importlib.util.find_spec(self.module) is not None

    @property
    def command(self) -> list[str]:
        listed = (one.partition(";") for one in installed.requirements())
        wanted = [what.strip() for what, _, marker in listed if marker[:-1].endswith(self.name)]
        return [sys.executable, "-m", "pip", "install", *wanted]

    async def load(self) -> None:
        """Imports it off the event loop."""
        if not self.is_installed:
            raise RefusedError(f"{self.module} is not installed; run {shlex.join(self.command)}")
        await asyncio.to_thread(importlib.import_module, self.module)

    async def install(self, caller: Caller) -> None:
        if self.is_installed:
            return
        await caller.note(f"Installing {self.module}.")
        words = [*self.command, "--no-input", "--prefer-binary"]
        await asyncio.to_thread(run_briefly, words, _PIP_SECONDS)
        if not self.is_installed:
            raise UserError(f"{self.module} could not be installed; run {shlex.join(self.command)}")


class Integration(Struct, frozen=True):
    extra: Extra
    # Given an environment, the settings that its variables stand for, by dotted key.
    suggested: Callable[[Mapping[str, str]], Mapping[str, Any]]

    def is_needed(self, host: Host) -> bool:
        return not self.extra.is_installed or bool(self._unset(host, os.environ))

    async def set_up(self, host: Host, caller: Caller) -> None:
        await self.extra.install(caller)
        if values := self._unset(host, caller.env):
            settings.write(host, {key: _kept(host, key, value) for key, value in values.items()})
            await caller.note(f"Taken from your environment: {', '.join(values)}.")

    def _unset(self, host: Host, env: Mapping[str, str]) -> dict[str, Any]:
        own = config.keys_in(host.config_file.text, host.config_file.schema)
        return {key: one for key, one in self.suggested(env).items() if one and key not in own}


def _kept(host: Host, key: str, value: Any) -> Any:
    if isinstance(value, str) and "://" in value and ("@" in value or redact(value) != value):
        return settings.keep_secret(host, key.replace(".", "_").upper(), value)
    return value
