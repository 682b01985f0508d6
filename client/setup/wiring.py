"""Turning what features want into entries in Claude Code's own files."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from claude_hooks.client.common import paths
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import entries, environment, mcp_entry, settings
from claude_hooks.client.setup.entries import Registration
from claude_hooks.client.setup.plan import SetupStep


def plan(state: State, wanted: Iterable[Registration], *, managed: bool = False) -> list[SetupStep]:
    python = environment.lasting(Path(sys.executable), managed)
    client_folder = environment.lasting(Path(__file__).parents[1], managed)
    groups = {
        one.event: entries.group_for(one, str(python), str(client_folder), str(state))
        for one in wanted
    }
    return settings.plan_hooks(state, paths.settings_file(), groups)


def plan_mcp(state: State, *, wanted: bool, managed: bool = False) -> list[SetupStep]:
    command = environment.lasting(environment.program("claude-hooks"), managed)
    entry = mcp_entry.entry_for(command, str(state)) if wanted else None
    return mcp_entry.plan(paths.claude_json(), entry)


def registered_commands(env: Mapping[str, str] = os.environ) -> dict[str, list[str]]:
    return dict(entries.registered(settings.load(paths.settings_file(env))))
