"""What the client needs to know about the features: their commands and their wiring."""

import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ....client.errors import UserError
from ....client.setup.entries import Registration
from ...claude.events import OLDEST_CLAUDE_CODE, Event, Version
from ...core.commands import Caller, Command, Report
from ...core.feature import Feature, Hook, Preparation
from ...core.host import Host


@cache
def product_version() -> str:
    from importlib.metadata import version

    return version("claude-hooks")


@cache
def claude_code_version() -> Version | None:
    """None if Claude Code is not found, in which case a current one is assumed."""
    program = shutil.which("claude") or shutil.which("claude", path=Path.home() / ".local/bin")
    if program is None:
        return None
    try:
        done = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=15
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"(\d+)\.(\d+)\.(\d+)", done.stdout)
    return tuple(map(int, found.groups())) if found else None


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def registrations(host: Host) -> list[Registration]:
    """The events that an enabled feature handles and the installed Claude Code knows."""
    version = claude_code_version()
    if version and version < OLDEST_CLAUDE_CODE:
        raise UserError(
            f"Claude Code {dotted(version)} is too old: {dotted(OLDEST_CLAUDE_CODE)} is needed;"
            " run `claude update`"
        )
    handlers: dict[type[Event], list[tuple[Feature, Hook]]] = defaultdict(list)
    for feature, parts in host.active():
        for hook in parts.hooks:
            if version is None or version >= hook.event.since:
                handlers[hook.event].append((feature, hook))
    return [_registration(event, hooks) for event, hooks in handlers.items()]


def _registration(event: type[Event], hooks: list[tuple[Feature, Hook]]) -> Registration:
    matchers = dict.fromkeys(hook.matcher for _, hook in hooks)
    savers = sorted({feature.part or "" for feature, hook in hooks if hook.saves})
    return Registration(
        event=event.__name__,
        matcher="" if "" in matchers else "|".join(matchers),
        shim_seconds=event.deadlines.shim,
        timeout_seconds=event.deadlines.settings,
        on_failure=f"spool:{','.join(savers)}" if savers else "pass",
    )


async def catalogue(host: Host, caller: Caller) -> Report:
    """Describe every command."""
    active = [parts for _, parts in host.active()]
    return Report(
        {
            "version": product_version(),
            "commands": [command.describe() for parts in active for command in parts.commands],
            "groups": {k: v for parts in active for k, v in parts.command_groups.items()},
            "disabled": [f.name for f in host.features if not host.is_enabled(f)],
        }
    )


async def list_tools(host: Host, caller: Caller) -> Report:
    """Describe the MCP tools."""
    tools = [command.describe_tool() for command in tool_commands(host)]
    return Report({"version": product_version(), "tools": tools})


def tool_commands(host: Host) -> list[Command]:
    return [command for _, parts in host.active() for command in parts.commands if command.tool]


async def needs(host: Host, caller: Caller) -> Report:
    """Tell the installer what the enabled features need."""
    active = [parts for _, parts in host.active()]

    def needed(steps: Iterable[Preparation]) -> list[dict[str, str]]:
        return [
            {"command": step.command, "summary": host.command(step.command).summary.rstrip(".")}
            for step in steps
            if step.needed(host)
        ]

    return Report(
        {
            "version": product_version(),
            "registrations": registrations(host),
            "tools": bool(tool_commands(host)),
            "steps": needed(step for parts in active for step in parts.preparations),
            "offers": needed(step for parts in active for step in parts.offers),
            "demonstrations": [parts.demonstration for parts in active if parts.demonstration],
        }
    )
