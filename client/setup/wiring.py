"""Turning what features want into entries in Claude Code's own files."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from claude_hooks.client.common import paths
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import entries, environment, mcp_entry, settings
from claude_hooks.client.setup.entries import Registration
from claude_hooks.client.setup.plan import SetupStep


def plan(state: State, wanted: Iterable[Registration], *, managed: bool = False) -> list[SetupStep]:
    groups = {one.event: entries.group_for(one, *shim_of(managed), str(state)) for one in wanted}
    return settings.plan_hooks(state, paths.settings_file(), groups)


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
