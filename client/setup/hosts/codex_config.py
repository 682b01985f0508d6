"""Our MCP server in Codex's config.toml.

Its lines are added and removed as text, since uninstalling has no library that writes TOML, and
every other byte has to stay. Each change is read back before it is saved.
"""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from claude_hooks.client.common.errors import UserError, in_plain_words
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.mcp import SERVER_NAME
from claude_hooks.client.setup import mcp_entry
from claude_hooks.client.setup.plan import SetupStep

_PASSED_ON = ["CLAUDE_HOOKS_DISABLED", "CODEX_HOME"]  # Codex starts a server with few variables
_MADE_BY_US = "  # claude-hooks made this file"  # so one that was there, but empty, stays
_TABLE = rf'\[mcp_servers\."?{SERVER_NAME}"?'
_BODY = r"[^\n]*\n?(?:(?:[ \t]*(?:#[^\n]*)?\r?\n)*[ \t]*[^\s#\[][^\n]*\n?)*"
# With the line break that was put before it, and without comments that lead to the next table.
_OURS = re.compile(rf"(?:\r?\n)?^{_TABLE}[.\]]{_BODY}", re.MULTILINE)


def plan(folder: Path, server: dict[str, Any] | None) -> list[SetupStep]:
    """`server` is as for Claude Code. Raises UserError."""
    path, wanted = folder / "config.toml", None
    if server:
        wanted = {name: server[name] for name in ("command", "args", "env")}
        wanted["env_vars"] = _PASSED_ON
    if _changed(path, wanted) is None:
        return []
    action = "Register the MCP server in" if wanted else "Remove the MCP server from"
    return [SetupStep(f"{action} {path}", lambda: _write(path, wanted))]


def _write(path: Path, wanted: dict[str, Any] | None) -> None:
    if (text := _changed(path, wanted)) is None:  # Codex may have saved it since the plan
        return
    if text or path.is_symlink() or _MADE_BY_US.encode() not in path.read_bytes():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text.encode())
    else:
        path.unlink()


def _changed(path: Path, wanted: dict[str, Any] | None) -> str | None:
    """Its new text, or None if it needs none."""
    try:
        text = path.read_bytes().decode() if path.exists() else ""
        current, rest = _parted(text)
    except (ValueError, AttributeError, TypeError) as error:
        raise UserError(
            f"{path} cannot be read as TOML ({in_plain_words(error)})", "correct it"
        ) from None
    if current is not None and not mcp_entry.is_ours(current):
        if wanted is None:
            return None
        raise UserError(f"{path} has another MCP server named {SERVER_NAME}", "rename or remove it")
    if wanted and current:
        wanted = current | wanted  # the user may have set its timeouts and approvals
    if wanted == current:
        return None
    changed = _OURS.sub(lambda ours: "" if ours.end() == len(text) else _break_of(ours), text)
    if wanted:
        remark = _MADE_BY_US if _MADE_BY_US in text or not path.exists() else ""
        lines = [
            f"[mcp_servers.{SERVER_NAME}]{remark}",
            *(_pair(*one) for one in wanted.items()),
            "",
        ]
        newline = "\r\n" if "\r\n" in text else "\n"
        changed += newline * bool(changed) + newline.join(lines)
    try:
        if _parted(changed) == (wanted, rest):
            return changed
    except ValueError:
        pass
    fix = f"give each server a table of its own, such as [mcp_servers.{SERVER_NAME}]"
    raise UserError(f"{path} lists its MCP servers in a form that cannot be changed safely", fix)


def _break_of(ours: re.Match[str]) -> str:
    """Unless it ended a blank line, it is needed by the line before."""
    before = ours.string[: ours.start()]
    opening = ours[0][: ours[0].index("[")]
    return "" if before.endswith("\n") else opening


def _parted(text: str) -> tuple[Any, dict[str, Any]]:
    """Our entry, and all the rest."""
    config = tomllib.loads(text.removeprefix("\ufeff"))
    return config.setdefault("mcp_servers", {}).pop(SERVER_NAME, None), config


def _pair(name: str, value: Any) -> str:
    key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
    if isinstance(value, dict):
        return f"{key} = {{ {', '.join(_pair(*one) for one in value.items())} }}"
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"  # as TOML spells it too
