"""OpenCode's tools as ours. Pure."""

import os
from typing import Any

from claude_hooks.daemon.hosts import patches
from claude_hooks.daemon.hosts.patches import ToolCall

_TOOLS = {
    "bash": "Bash",
    "read": "Read",
    "edit": "Edit",
    "write": "Write",
    "grep": "Grep",
    "glob": "Glob",
    "webfetch": "WebFetch",
    "websearch": "WebSearch",
    "task": "Agent",
    "todowrite": "TodoWrite",
}
_ARGUMENTS = {"oldString": "old_string", "newString": "new_string", "include": "glob"}
_OUR_SERVER = "claude-hooks_"


def calls_of(tool: str, arguments: dict[str, Any], cwd: str, *, is_before: bool) -> list[ToolCall]:
    if tool == "apply_patch":
        patch = str(arguments.get("patchText"))
        return list(patches.calls_in(patch, cwd, with_removals=is_before))
    if tool.startswith(_OUR_SERVER):
        return [(f"mcp__claude-hooks__{tool.removeprefix(_OUR_SERVER)}", arguments)]
    renamed = {_ARGUMENTS.get(name, name): value for name, value in arguments.items()}
    if isinstance(path := renamed.pop("filePath", None), str):
        renamed["file_path"] = os.path.normpath(os.path.join(cwd, path))
    return [(_TOOLS.get(tool, tool), renamed)]


def folder_of(arguments: dict[str, Any], cwd: str) -> str:
    """In which the call runs."""
    folder = arguments.get("workdir")
    return os.path.normpath(os.path.join(cwd, folder)) if isinstance(folder, str) else cwd
