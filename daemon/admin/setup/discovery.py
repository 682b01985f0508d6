"""Finding memory servers among the user's MCP servers in .claude.json."""

import asyncio
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.client.mcp import SERVER_NAME
from claude_hooks.client.setup.settings import parse_object
from claude_hooks.daemon.admin.setup.backends import tried
from claude_hooks.daemon.admin.setup.dialogue import Dialogue
from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.memory.backends.config import McpConfig
from claude_hooks.daemon.memory.backends.links import settings_of
from claude_hooks.daemon.memory.backends.registry import KINDS, mcp_client
from claude_hooks.providers.backends import memory_kg, qdrant
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.lazy_regex import lazy_regex

_TOOLS = {"qdrant": (qdrant.FIND,), "memory_kg": memory_kg.TOOLS}
_HINTS = {"qdrant": r"qdrant", "memory_kg": r"server-memory|^memory\b|memory.?kg|knowledge.?graph"}
_VARIABLE = lazy_regex(r"\$\{(\w+)(?::-([^}]*))?\}")
_SECRET_NAME = lazy_regex("key|token|secret|pass|auth", re.IGNORECASE)
_OF_PROJECT = " of the project "
_PROBE_SECONDS = 60


class _Entry(msgspec.Struct):
    type: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}


async def adopt_servers(dialogue: Dialogue, *, probe: bool, ask: bool) -> None:
    wanted = [kind for kind in _TOOLS if not _is_set_up(settings_of(dialogue.host, kind))]
    try:
        servers = dict(_registered(dialogue.caller.env, ask)) if wanted else {}
    except UserError as error:
        return await dialogue.say(f"No memory servers were looked for: {error}")
    if probe:
        kinds = await asyncio.gather(*map(_kind_by_tools, servers.values()))
    else:
        kinds = [_kind_by_name(name, fields) for name, fields in servers.items()]
    for (name, fields), kind in zip(servers.items(), kinds, strict=True):
        if kind in wanted and await _adopt(dialogue, name, kind, fields, ask):
            wanted.remove(kind)


def _is_set_up(settings: object) -> bool:
    return isinstance(settings, McpConfig) and bool(settings.mcp_url or settings.command)


def _registered(env: Mapping[str, str], of_projects: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """As our settings. A project's own .mcp.json is never read, since it may name any command."""

    def expanded(text: str) -> str:
        return _VARIABLE.sub(lambda match: env.get(match[1], match[2] or ""), text)

    path = paths.claude_json(env)
    data = parse_object(path, path.read_bytes() if path.exists() else b"")
    projects = data.get("projects") if of_projects else None
    for folder, scope in [("", data), *(projects.items() if isinstance(projects, dict) else ())]:
        servers = scope.get("mcpServers") if isinstance(scope, dict) else None
        for name, given in servers.items() if isinstance(servers, dict) else ():
            if name == SERVER_NAME or name in (scope.get("disabledMcpServers") or ()):
                continue
            name += f"{_OF_PROJECT}{folder}" if folder else ""
            with suppress(msgspec.ValidationError):
                entry = msgspec.convert(given, _Entry)
                if entry.url and entry.type != "sse":
                    headers = {key: expanded(value) for key, value in entry.headers.items()}
                    yield name, {"mcp_url": expanded(entry.url), "headers": headers}
                elif entry.command:
                    program, *words = map(expanded, [entry.command, *entry.args])
                    variables = {key: expanded(value) for key, value in entry.env.items()}
                    command = (shutil.which(program) or program, *words)
                    yield name, {"command": command, "env": variables}


def _kind_by_name(name: str, fields: dict[str, Any]) -> str:
    words = " ".join(
        [name.partition(_OF_PROJECT)[0], fields.get("mcp_url", ""), *fields.get("command", ())]
    ).lower()
    return next((kind for kind, hint in _HINTS.items() if re.search(hint, words)), "")


async def _kind_by_tools(fields: dict[str, Any]) -> str:
    client = mcp_client(McpConfig(**fields))
    with suppress(ProviderError, TimeoutError):
        await asyncio.wait_for(client.connect(), _PROBE_SECONDS)
    await client.close()
    return next((kind for kind, tools in _TOOLS.items() if client.tools.keys() >= set(tools)), "")


async def _adopt(
    dialogue: Dialogue, name: str, kind: str, fields: dict[str, Any], ask: bool
) -> bool:
    await dialogue.say(f"\nTrying the MCP server {name} as the {kind} back end.")
    try:
        await tried(kind, KINDS[kind].settings(**fields))
    except (ProviderError, TimeoutError) as error:
        await dialogue.say(f"It is passed over: {cause_of(error)}")
        return False
    exclusive = "QDRANT_LOCAL_PATH" in fields.get("env", ())
    if exclusive:
        await dialogue.say("Only one process can open its folder: Claude Code's copy, or ours.")
    if _OF_PROJECT in name:
        await dialogue.say("If you use it here, every project will recall from it.")
    recalls, stores = not exclusive and _OF_PROJECT not in name, False
    if ask:
        recalls = await dialogue.caller.confirm("It answers. Recall from it?", default=recalls)
        stores = recalls and await dialogue.caller.confirm("Store turns there too?", default=True)
    values = _without_secrets(dialogue, kind, fields)
    values |= {"enabled": recalls, "store_mode": "off" if recalls and not stores else "auto"}
    dialogue.save({f"providers.{kind}.{key}": value for key, value in values.items()})
    if not recalls:
        await dialogue.say(f"To use it later: claude-hooks enable {kind}")
    elif not stores:
        setting = f"claude-hooks config set providers.{kind}.store_mode auto"
        await dialogue.say(f"Prompts now recall from it. To store turns there too: {setting}")
    return True


def _without_secrets(dialogue: Dialogue, kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    def safe(name: str, value: str, always: bool = False) -> str:
        secret = always or _SECRET_NAME.search(name) or redact(value) != value
        return dialogue.hidden(f"{kind}_{name}", value) if secret else value

    if "mcp_url" in fields:
        headers = {name: safe(name, value, True) for name, value in fields["headers"].items()}
        return {"mcp_url": safe("url", fields["mcp_url"]), "headers": headers}
    words = fields["command"]
    return {
        "command": [
            safe(f"word_{at}", word, _is_secret_value(words[at - 1] if at else "", word))
            for at, word in enumerate(words)
        ],
        "env": {name: safe(name, value) for name, value in fields["env"].items()},
    }


def _is_secret_value(before: str, word: str) -> bool:
    flag = word.partition("=")[0] if word.startswith("-") and "=" in word else before
    return flag.startswith("-") and bool(_SECRET_NAME.search(flag))
