"""The hooks, MCP tools and skills that the enabled features want registered with Claude Code."""

import math
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from claude_hooks.client.common import optout
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup.entries import Registration
from claude_hooks.daemon.core.commands import Command, Workplace
from claude_hooks.daemon.core.config import General, Mcp
from claude_hooks.daemon.core.feature import Feature, Hook
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.hosts.events import OLDEST_CLAUDE_CODE, Event, Version
from claude_hooks.providers.child import run_briefly
from claude_hooks.providers.errors import ProviderError


@cache
def claude_code_version() -> Version | None:
    """None if Claude Code is not found, in which case a current one is assumed."""
    program = shutil.which("claude") or shutil.which("claude", path=Path.home() / ".local/bin")
    if program is None:
        return None
    try:
        done = run_briefly([program, "--version"], 15)
    except ProviderError:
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
    for feature, parts in FeatureSet.of(host).active():
        for hook in parts.hooks:
            if hook.event.is_hook and (version is None or version >= hook.event.since):
                handlers[hook.event].append((feature, hook))
    return [_registration(host, event, hooks) for event, hooks in handlers.items()]


def _registration(
    host: Host, event: type[Event], hooks: list[tuple[Feature, Hook]]
) -> Registration:
    matchers = dict.fromkeys(hook.matcher for _, hook in hooks)
    savers = sorted({feature.part or "" for feature, hook in hooks if hook.saves})
    guarded = dict.fromkeys(hook.matcher for _, hook in hooks if hook.guards)
    on_failure = f"guard:{_either(guarded)}" if guarded else "pass"
    extra = max(hook.extra_seconds(host) for _, hook in hooks)
    return Registration(
        event=event.__name__,
        matcher=_either(matchers),
        shim_seconds=event.deadlines.shim + extra,
        timeout_seconds=event.deadlines.settings + math.ceil(extra),
        on_failure=f"spool:{','.join(savers)}" if savers else on_failure,
    )


def _either(matchers: Collection[str]) -> str:
    return "" if "" in matchers else "|".join(dict.fromkeys("|".join(matchers).split("|")))


def tool_commands(host: Host, server: str = "") -> list[Command]:
    """Of our own MCP server, or of another, whose tools are an adapter's."""
    features = FeatureSet.of(host)
    if server:
        commands = [command for _, command in features.adapted(f"{server}-")]
    else:
        commands = [command for _, parts in features.active() for command in parts.commands]
    return [command for command in commands if command.tool and command.tool.server == server]


def offered_tools(host: Host, folder: str, env: Mapping[str, str]) -> list[Command]:
    """Those of our own server that are worth their tokens to a session in `folder`. Blocks."""
    if host.config[Mcp].all_tools:
        return tool_commands(host)
    if optout.is_disabled(env):
        return []
    kept = optout.kept_in(folder, host.config[General].disable_marker_filename)
    tools = [
        (command, command.tool.in_use)
        for feature, parts in FeatureSet.of(host).active()
        if optout.allows(kept, feature.part)
        for command in parts.commands
        if command.tool
    ]
    place = Workplace(folder, host.state, host.config)
    holding = {in_use for in_use in {in_use for _, in_use in tools} if in_use(place)}
    return [command for command, in_use in tools if in_use in holding]


def wanted_skills(host: Host) -> set[str]:
    features = FeatureSet.of(host)
    enabled = filter(features.is_enabled, features.declared)
    return {skill.name for feature in enabled for skill in feature.skills if skill.usable(host)}
