"""Packages that only some features need, and that are installed when one is turned on."""

import asyncio
import importlib
import importlib.util
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.installation import packages
from claude_hooks.providers.child import in_waiting_thread, run_briefly
from claude_hooks.providers.errors import ProviderError, RefusedError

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
        from claude_hooks.client.setup.socks_bridge import Bridges  # not at the daemon's start

        if self.is_installed:
            return
        await caller.note(f"Installing {self.module}.")
        words = [*self.command, "--no-input", "--prefer-binary", *_pins()]
        with suppress(ProviderError), Bridges() as bridges:
            await in_waiting_thread(run_briefly, words, _PIP_SECONDS, bridges.env)
        if not self.is_installed and bridges.fault:
            raise UserError(f"{self.module} could not be installed: {bridges.fault}")
        if not self.is_installed:
            raise UserError(f"{self.module} could not be installed; run {shlex.join(self.command)}")


def _pins() -> list[str]:
    """install.py leaves them in the environments that it builds."""
    pins = Path(sys.prefix, "constraints.txt")
    return ["-c", pins.as_uri()] if pins.exists() else []
