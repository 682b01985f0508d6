"""Handing a text to the user's editor."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text


def edited(text: str) -> str | None:
    """None in a script that has named no editor, and in Claude's shell, where one would hang."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if "CLAUDECODE" in os.environ or not (editor or sys.stdin.isatty()):
        return None
    editor = editor or ("notepad" if os.name == "nt" else "vi")
    with tempfile.TemporaryDirectory(prefix="claude-hooks-") as folder:  # only the user can read it
        path = Path(folder, "memory.md")
        path.write_text(f"{text}\n", "utf-8")
        # Through the shell, as git does it, since the variable may hold arguments.
        name = f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
        if code := subprocess.call(f"{editor} {name}", shell=True):
            raise UserError(f"`{editor}` ended with code {code}, so nothing was changed")
        return read_text(path).rstrip("\n")
