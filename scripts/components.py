#!/usr/bin/env python3
"""Install the real components that tests use into .components/. Name some, or none for all."""

import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / ".components"
CLAUDE_CODE_VERSION = "2.1.358"


def claude_code() -> None:
    if not shutil.which("npm"):
        sys.exit("The Claude Code CLI comes from npm; install Node.js first.")
    package = f"@anthropic-ai/claude-code@{CLAUDE_CODE_VERSION}"
    prefix = FOLDER / "claude-code"
    prefix.mkdir(parents=True, exist_ok=True)
    flags = ["--prefix", str(prefix), "--no-audit", "--no-fund", "--loglevel=error"]
    if subprocess.call(["npm", "install", *flags, package]):
        sys.exit(f"npm could not install {package}.")


COMPONENTS = {"claude-code": claude_code}


def main() -> None:
    for name in sys.argv[1:] or COMPONENTS:
        if name not in COMPONENTS:
            sys.exit(f"Unknown component {name}; there are: {', '.join(COMPONENTS)}.")
        COMPONENTS[name]()


if __name__ == "__main__":
    main()
