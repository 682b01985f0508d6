"""Our entry among the MCP servers in .claude.json.

Claude Code rewrites that file all the time and keeps its login there. So it is changed under
Claude Code's own lock, and never copied.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.mcp import SERVER_NAME
from claude_hooks.client.setup import settings
from claude_hooks.client.setup.plan import SetupStep

_LOCK_SECONDS = 12  # by then a lock counts as abandoned, to Claude Code too


def entry_for(command: Path, state: str) -> dict[str, Any]:
    env = {"CLAUDE_HOOKS_HOME": state}
    return {"type": "stdio", "command": str(command), "args": ["mcp"], "env": env}


def plan(path: Path, wanted: dict[str, Any] | None) -> list[SetupStep]:
    """The step, if one is needed, that leaves `wanted` registered. Raises UserError."""
    current = _load(path)[1].get("mcpServers", {}).get(SERVER_NAME)
    if current is not None and not is_ours(current):
        if wanted is None:
            return []
        raise UserError(f"{path} has another MCP server named {SERVER_NAME}", "rename or remove it")
    if current == wanted:
        return []
    action = "Register the MCP server in" if wanted else "Remove the MCP server from"
    return [SetupStep(f"{action} {path}", lambda: _write(path, wanted))]


def is_ours(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and Path(str(entry.get("command"))).name.removesuffix(".exe") == "claude-hooks"
        and entry.get("args") == ["mcp"]
    )


def _load(path: Path) -> tuple[bytes, dict[str, Any]]:
    content = path.read_bytes() if path.exists() else b""
    data = settings.parse_object(path, content)
    if not isinstance(data.get("mcpServers", {}), dict):
        raise UserError(f'{path} has an "mcpServers" that is not an object', "correct it")
    return content, data


def _write(path: Path, wanted: dict[str, Any] | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with _locked(path):
        before, data = _load(path)
        servers = data.setdefault("mcpServers", {})
        if wanted:
            servers[SERVER_NAME] = wanted
        else:
            servers.pop(SERVER_NAME, None)
        if not servers:
            del data["mcpServers"]
        if data or path.is_symlink():
            after = settings.render(data, before)
            write_atomically(path, after if before.endswith(b"\n") else after.rstrip())
        else:
            path.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock, deadline = Path(f"{path}.lock"), time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        with suppress(FileExistsError):
            lock.mkdir()
            break
        time.sleep(0.05)
    try:
        yield
    finally:
        with suppress(OSError):
            lock.rmdir()
