"""Telling two builds of one release apart. It imports nothing of ours: hatch_build.py runs it."""

import hashlib
import os
import subprocess
import tomllib
from contextlib import suppress
from pathlib import Path


def digest(checkout: Path) -> str:
    """Differs whenever the installed files would."""
    found = hashlib.sha256()
    for name in _shipped(checkout):
        for path in sorted([checkout / name, *(checkout / name).rglob("*")]):
            if path.is_file() and "__pycache__" not in path.parts:
                found.update(os.fsencode(path.relative_to(checkout)) + path.read_bytes())
    return found.hexdigest()


def label(checkout: Path) -> str:
    """What follows the plus sign in a version: the commit's day and id, and a digest of edits."""
    commit = git(checkout, "log", "-1", "--no-show-signature", "--format=%cs.%h").replace("-", "")
    if commit and not git(checkout, "status", "--porcelain", "--", *_shipped(checkout)):
        return commit
    return ".".join(filter(None, [commit, "files", digest(checkout)[:7]]))


def git(checkout: Path, *words: str) -> str:
    """Empty if it fails, or if the folder is not itself a repository."""
    with suppress(OSError, subprocess.CalledProcessError):
        if (checkout / ".git").exists():
            command = ["git", "--no-optional-locks", "-C", str(checkout), *words]
            return os.fsdecode(subprocess.check_output(command, stderr=subprocess.DEVNULL)).strip()
    return ""


def _shipped(checkout: Path) -> list[str]:
    project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    return ["pyproject.toml", "constraints.txt", *wheel["only-include"]]
