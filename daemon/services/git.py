"""Running git in a repository."""

import asyncio
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ..core.runtime import Runtime
from .trust import find_program

_TIMEOUT_SECONDS = 30
# These would point git at another repository than the folder's own.
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_CONFIG")


class GitError(Exception):
    """git is missing, or refuses the repository."""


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
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(str(error)) from None
    if done.returncode not in (0, 1):
        raise GitError(done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return done.stdout.decode(errors="replace").strip()
