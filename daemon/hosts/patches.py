"""The `apply_patch` format of OpenAI's models, as edits of single files."""

import os
from collections.abc import Iterator
from typing import Any

from claude_hooks.providers.lazy_regex import lazy_regex

ToolCall = tuple[str, dict[str, Any]]  # one of our tools, and its arguments

_HEADING = lazy_regex(r"(?m)^[ \t]*\*\*\* (Add|Update|Delete) File: *(.*?)\s*$")
_MOVE = lazy_regex(r"(?m)^[ \t]*\*\*\* Move to: *(.*?)\s*$")
_IN_COMMAND = lazy_regex(
    r"""\s*(?:cd\s+(?:'([^']*)'|"([^"]*)"|([^\s'"&;]+))\s*&&\s*)?apply_?patch\s"""
)


def calls_in_command(command: str, cwd: str) -> Iterator[ToolCall]:
    """Codex applies a patch itself where a model has written it as a shell command."""
    if found := _IN_COMMAND.match(command):
        folder = os.path.join(cwd, "".join(found.groups("")))
        yield from calls_in(command, folder, with_removals=True)


def calls_in(patch: str, cwd: str, *, with_removals: bool) -> Iterator[ToolCall]:
    """A file that is deleted or moved away counts as one from which all is taken."""
    _, *parts = _HEADING.split(patch.replace("\r\n", "\n"))
    for action, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path, moved = os.path.normpath(os.path.join(cwd, name)), _MOVE.search(body)
        if with_removals and (moved or action == "Delete"):
            yield edit(path, "")
        if action == "Add":
            yield "Write", {"file_path": path, "content": _lines_with("+", body)}
        elif action == "Update":
            yield edit(os.path.normpath(os.path.join(cwd, moved[1])) if moved else path, body)


def edit(path: str, diff: str) -> ToolCall:
    old, new = _lines_with("-", diff), _lines_with("+", diff)
    return "Edit", {"file_path": path, "old_string": old, "new_string": new}


def _lines_with(sign: str, diff: str) -> str:
    return "\n".join(line[1:] for line in diff.split("\n") if line.startswith(sign))
