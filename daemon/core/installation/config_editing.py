"""Changing config.toml and the secrets file, with the hooks and skills made to match."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text, write_atomically
from claude_hooks.client.setup import environment, skills, wiring
from claude_hooks.daemon.core import config
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation.registration import (
    registrations,
    tool_commands,
    wanted_skills,
)
from claude_hooks.daemon.core.runtime import Runtime


def write(host: Host, values: Mapping[str, Any]) -> None:
    """All or nothing, keeping the file's comments. None removes a key."""
    import tomlkit  # not at the daemon's start, for which a hook waits
    from tomlkit.exceptions import TOMLKitError

    path, file = host.state.config, host.config_file
    # Read first, so that a settings.json which cannot be rewired stops the change.
    rewires = any(key.endswith((".enabled", ".deadline_seconds")) for key in values)
    wired = rewires and wiring.registered_commands()
    try:
        document = tomlkit.parse(read_text(path) if path.exists() else "")
        for key, value in values.items():
            assign(document, key, value, tomlkit.table)
    except (TOMLKitError, TypeError):
        raise UserError(f"{file.error}; correct that first") from None
    text = tomlkit.dumps(document)
    try:
        config.parse(text, path, file.schema, os.environ | config.read_secrets(host.state))
    except UserError as error:
        own = "|".join(map(re.escape, values))
        own_fault = re.sub(rf"^.*, line \d+: (?=(?:{own})\b)", "", str(error))
        raise UserError(f"{own_fault} (nothing was changed)") from None
    skills_before = wanted_skills(host)
    host.state.create()
    write_atomically(path, text.encode())
    file.refresh()
    file.keep_as_last_good()
    with suppress(OSError):  # `claude-hooks install` links what is missing
        _link_commands(values)
    for step in wiring.plan(host.state, registrations(host)) if wired else ():
        step.apply()
    with suppress(UserError):  # `doctor` reports it
        for step in wiring.plan_mcp(host.state, wanted=bool(tool_commands(host))) if wired else ():
            step.apply()
    with suppress(UserError, OSError):  # this too
        _match_skills(host, skills_before)


def _link_commands(values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if value is True and key.endswith(".enabled"):
            for step in environment.plan_commands_of(key.removesuffix(".enabled")):
                step.apply()


def _match_skills(host: Host, before: set[str]) -> None:
    """Not where the plugin brings them, or the hooks are another installation's."""
    if not any(str(host.state) in words for words in wiring.registered_commands().values()):
        return
    wanted = wanted_skills(host)
    # The daemon's PATH may not be the user's, so it touches only what this change is about.
    for step in skills.plan(wanted, among=wanted ^ before if isinstance(host, Runtime) else None):
        step.apply()


def assign(document: Any, key: str, value: Any, new_table: Any) -> None:
    *tables, name = key.split(".")
    for table in tables:
        document = document.setdefault(table, new_table())
    if value is None:
        document.pop(name, None)
    else:
        document[name] = value


def keep_secret(host: Host, name: str, value: str) -> str:
    """Returns the reference to write in its place."""
    host.state.create()
    secrets = config.read_secrets(host.state) | {name: value}
    write_atomically(host.state.secrets, json.dumps(secrets).encode())
    host.state.secrets.chmod(0o600)
    return f"${{{name}}}"
