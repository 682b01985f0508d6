"""Setting up an integration: its optional packages, and settings from other tools' variables."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core import config
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation import config_editing
from claude_hooks.daemon.core.installation.extras import Extra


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
