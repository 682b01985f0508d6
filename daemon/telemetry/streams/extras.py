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

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core import config
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation import config_editing, packages
from claude_hooks.providers.child import in_waiting_thread, run_briefly
from claude_hooks.providers.errors import RefusedError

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
        listed = (one.partition(";") for one in packages.requirements())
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
        await in_waiting_thread(run_briefly, words, _PIP_SECONDS)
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
            config_editing.write(
                host, {key: _kept(host, key, value) for key, value in values.items()}
            )
            await caller.note(f"Taken from your environment: {', '.join(values)}.")

    def _unset(self, host: Host, env: Mapping[str, str]) -> dict[str, Any]:
        own = config.keys_in(host.config_file.text, host.config_file.schema)
        return {key: one for key, one in self.suggested(env).items() if one and key not in own}


def _kept(host: Host, key: str, value: Any) -> Any:
    if isinstance(value, str) and "://" in value and ("@" in value or redact(value) != value):
        return config_editing.keep_secret(host, key.replace(".", "_").upper(), value)
    return value
