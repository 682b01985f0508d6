#!/usr/bin/env python3
"""Install claude-hooks for the current user. Standard library only; see --help.

This file must run under Python 3.6, far enough to find a newer one.
"""

import glob
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
OLDEST = (3, 11)
OTHER_FOLDERS = (
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "~/.pyenv/versions/*/bin",
    "~/.local/share/uv/python/*/bin",
)


def ensure_recent_python() -> None:
    """Under an old Python, runs the same command again under a newer one, or says what to get."""
    if sys.version_info >= OLDEST:
        return
    folders = os.get_exec_path()
    for pattern in OTHER_FOLDERS:
        folders += sorted(glob.glob(os.path.expanduser(pattern)))
    for folder in folders:
        for python in sorted(glob.glob(os.path.join(glob.escape(folder), "python3*"))):
            if re.fullmatch(r"python3(\.\d+)?", os.path.basename(python)) and is_recent(python):
                print(f"Python {sys.version.split()[0]} is too old; using {python}", flush=True)
                os.execv(python, [python, *sys.argv])
    sys.exit(
        f"claude-hooks needs Python 3.11 or newer, and found only {sys.version.split()[0]}. "
        "Install one (apt install python3.11 python3.11-venv, dnf install python3.11 or "
        "brew install python) and run this again."
    )


def is_recent(python: str) -> bool:
    check = [python, "-c", f"import sys; sys.exit(sys.version_info < {OLDEST})"]
    try:
        return not subprocess.call(check, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    except OSError:
        return False


def main() -> None:
    ensure_recent_python()
    # The checkout is the package `claude_hooks`, whatever its folder is called.
    sys.dont_write_bytecode = True
    spec = importlib.util.spec_from_file_location("claude_hooks", CHECKOUT / "__init__.py")
    assert spec is not None
    sys.modules["claude_hooks"] = importlib.util.module_from_spec(spec)
    from claude_hooks.client.setup import bootstrap
    from claude_hooks.client.terminal import run_program

    run_program("install.py", lambda: bootstrap.run(CHECKOUT, sys.argv[1:]))


if __name__ == "__main__":
    main()
