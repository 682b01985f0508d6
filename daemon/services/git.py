"""Finding a folder's repository, and running git in it."""

import asyncio
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..core.runtime import Runtime
from .trust import find_program

_TIMEOUT_SECONDS = 30
# These would point git at another repository than the folder's own.
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_CONFIG")


class GitError(Exception):
    """git is missing, or refuses the repository."""


@dataclass(frozen=True)
class Repository:
    top: Path  # of this work tree
    common: Path  # the git folder that all its worktrees share


def find_repository(folder: str) -> Repository | None:
    """Reads the file system only, since this is on every prompt's path."""
    for top in (Path(folder), *Path(folder).parents):
        marker = top / ".git"
        try:
            if marker.is_file():
                marker = top / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
            if not (marker / "HEAD").exists():
                continue
            if (pointer := marker / "commondir").exists():
                marker = (marker / os.fsdecode(pointer.read_bytes()).strip()).resolve()
        except (OSError, ValueError):
            continue
        return Repository(top, marker)
    return None


async def git(
    runtime: Runtime, top: Path, env: Mapping[str, str], *arguments: str, stdin: str = ""
) -> str:
    """Its output. Exit status 1, which is git's "no" or "none", is not an error."""
    env = {name: value for name, value in (env or os.environ).items() if name not in _REDIRECTING}
    program = await find_program(runtime, "git", env, str(top))
    if program is None:
        raise GitError("git is not on the PATH")
    try:
        done = await asyncio.to_thread(
            subprocess.run,
            # A repository's own config must not get to run a program, nor to fetch.
            [program, "-c", "core.fsmonitor=false", "-c", "protocol.allow=never", *arguments],
            cwd=top,
            env=env | {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"},
            input=stdin.encode(),
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(str(error)) from None
    if done.returncode not in (0, 1):
        raise GitError(done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return done.stdout.decode(errors="replace").strip()
