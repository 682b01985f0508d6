"""Turning what features want into entries in Claude Code's own files."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from claude_hooks.client.common import paths
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import entries, environment, mcp_entry, portable, settings
from claude_hooks.client.setup.entries import Registration
from claude_hooks.client.setup.plan import SetupStep


def plan(
    state: State,
    wanted: Iterable[Registration],
    *,
    managed: bool = False,
    is_portable: bool | None = None,
) -> list[SetupStep]:
    """Unless `is_portable` is given, the entries keep their form."""
    path, present, shim = paths.settings_file(), paths_file(), shim_of(managed)
    if is_portable is None:
        is_portable = bool(present) if registered_commands() else prefers_portable(state)
    if not is_portable:
        groups = {one.event: entries.group_for(one, *shim, str(state)) for one in wanted}
        tidying = portable.plan_removal(present) if present else []
        return settings.plan_hooks(state, path, groups) + tidying
    file = present or portable.new_file()
    groups = {one.event: entries.portable_group_for(one, file) for one in wanted}
    return portable.plan(file, *shim, str(state)) + settings.plan_hooks(state, path, groups)


def paths_file() -> Path | None:
    """None unless the registered entries are portable."""
    return entries.paths_file_of(settings.load(paths.settings_file()))


def prefers_portable(state: State) -> bool:
    if paths_file():
        return True
    return not refusal_of_portable(state).exists() and portable.seems_synced(paths.settings_file())


def refusal_of_portable(state: State) -> Path:
    """It exists once `--no-portable` has been given."""
    return state.root / "not-portable"


def plan_mcp(state: State, *, wanted: bool, managed: bool = False) -> list[SetupStep]:
    return mcp_entry.plan(paths.claude_json(), mcp_server(state, managed) if wanted else None)


def shim_of(managed: bool) -> tuple[str, str]:
    """Its Python and its folder, by paths that outlast an upgrade."""
    python = environment.lasting(Path(sys.executable), managed)
    return str(python), str(environment.lasting(Path(__file__).parents[1], managed))


def mcp_server(state: State, managed: bool) -> dict[str, Any]:
    command = environment.lasting(environment.program("claude-hooks"), managed)
    return mcp_entry.entry_for(command, str(state))


def registered_commands(env: Mapping[str, str] = os.environ) -> dict[str, list[str]]:
    return dict(entries.registered(settings.load(paths.settings_file(env))))
