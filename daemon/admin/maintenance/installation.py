"""What the client needs to know about the features: their commands and their wiring."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core import config
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.feature import Preparation
from claude_hooks.daemon.core.feature_set import FeatureSet, offline_host
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation.packages import product_version
from claude_hooks.daemon.core.installation.registration import (
    offered_tools,
    registrations,
    tool_commands,
    wanted_skills,
)


async def catalogue(host: Host, caller: Caller) -> Report:
    """Describe every command."""
    features = FeatureSet.of(host)
    active = [parts for _, parts in features.active()]
    return Report(
        {
            "version": product_version(),
            "commands": [command.describe() for parts in active for command in parts.commands],
            "groups": {k: v for parts in active for k, v in parts.command_groups.items()},
            "everyday": {k: v for parts in active for k, v in parts.everyday.items()},
            "keys": list(config.fields(host.config_file.schema)),
            "disabled": {
                verb: f.name
                for f in features.declared
                if not features.is_enabled(f)
                for verb in (f.name, *f.verbs)
            },
        }
    )


async def list_tools(
    host: Host,
    caller: Caller,
    *,
    server: Annotated[str, Meta(description="Another server's.")] = "",
    folder: Annotated[str, Meta(description="The session's; else this one.")] = "",
) -> Report:
    """Describe the MCP tools that a session is offered."""
    if server:
        commands = tool_commands(host, server)
    else:
        commands = await asyncio.to_thread(offered_tools, host, folder or caller.cwd, caller.env)
    tools = [command.describe_tool() for command in commands]
    return Report({"version": product_version(), "tools": tools})


async def unwire(host: Host, caller: Caller) -> Report:
    """Undo what any feature has set up outside the state folder."""
    undoers = filter(None, (feature.load().unwire for feature in FeatureSet.of(host).declared))
    return Report(None, "\n".join(filter(None, (undo(host) for undo in undoers))))


async def needs(
    host: Host,
    caller: Caller,
    *,
    groups: Annotated[str, Meta(description="To add, as A,B.")] = "",
    flags: Annotated[dict[str, Any], Meta(description="The installer's, with their values.")] = {},
) -> Report:
    """Tell the installer what the enabled features need."""
    wanted = {name.strip().lower() for name in groups.split(",")} - {""}
    features = FeatureSet.of(host)
    known = dict.fromkeys(feature.group for feature in features.declared if feature.group)
    if unknown := wanted - known.keys():
        raise UserError(f"unknown group {min(unknown)}; this version has: {', '.join(known)}")
    off = [f.name for f in features.declared if f.group in wanted and not features.is_enabled(f)]
    host = offline_host(host.state, features.declared, assumed_groups=wanted)
    features = FeatureSet.of(host)
    active = [parts for _, parts in features.active()]

    back_ends = [
        key.removesuffix(".enabled")
        for key, value in host.config.values().items()
        if key.startswith("providers.") and key.endswith(".enabled") and value
    ]

    def summary(step: Preparation) -> str:
        _, command = features.find_command(step.command)
        return command.summary.rstrip(".")

    def needed(steps: Iterable[Preparation]) -> list[dict[str, object]]:
        return [
            {
                "command": step.command,
                "summary": summary(step),
                "after_service": step.after_service,
                "is_for_claude": step.is_for_claude,
            }
            for step in steps
            if step.needed(host)
        ]

    return Report(
        {
            "version": product_version(),
            "off": off,
            "on": [f.name for f in features.declared if features.is_enabled(f)] + back_ends,
            "summaries": {f.name: f.summary for f in features.declared},
            "optional": [
                {"name": f.name, "group": f.group, "summary": f.summary, "offer": f.offer}
                for f in features.declared
                if f.group and not features.is_enabled(f)
            ],
            "registrations": registrations(host),
            "tools": bool(tool_commands(host)),
            "skills": sorted(wanted_skills(host)),
            "steps": needed(step for parts in active for step in parts.preparations),
            "flag_steps": list(_flag_steps(features, flags)),
            "dialogues": [parts.dialogue for parts in active if parts.dialogue],
            "offers": needed(step for parts in active for step in parts.offers),
            "demonstrations": [parts.demonstration for parts in active if parts.demonstration],
        }
    )


def _flag_steps(features: FeatureSet, given: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for feature in features.declared:
        for flag in feature.install_flags:
            if value := given.get(flag.name):
                (command,) = [one for one in feature.load().commands if one.name == flag.command]
                own = {flag.parameter: value} if flag.parameter else {}
                yield {
                    "turn_on": None if features.is_enabled(feature) else feature.name,
                    "summary": flag.summary.format(value),
                    "command": command.name,
                    "offline": command.offline,
                    "arguments": {**flag.arguments, **own},
                }
