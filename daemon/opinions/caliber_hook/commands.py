"""`claude-hooks caliber-hook`."""

import asyncio
import shlex
import shutil
import time
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.setup import environment
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace import git_hooks

Given = Annotated[str | None, Meta(title="DIR", description="The repository; else this one.")]

_NAME = "pre-commit"
_LINES = """\
# Runs `caliber refresh` behind the commit. Remove with `claude-hooks caliber-hook uninstall`.
(
  set +eu
  log="$(git rev-parse --git-dir)/caliber-refresh.log"
  unset GIT_INDEX_FILE  # the commit's own is about to go
  export CALIBER_SMART_SECONDS={seconds} CALIBER_SMART_LOG="$log"
  {program} refresh --quiet &
) </dev/null >/dev/null 2>&1 || :
"""


async def install(
    runtime: Runtime,
    caller: Caller,
    folder: Given = None,
    *,
    seconds: Annotated[int, Meta(ge=1, title="N", description="A refresh is then ended.")] = 600,
    dry_run: Annotated[bool, Meta(description="Only show what would be added.")] = False,
) -> Report:
    """Run `caliber refresh` in the background at each commit. An existing hook keeps running."""
    _, hook = await git_hooks.find(runtime, caller, folder, _NAME)
    program = environment.lasting(environment.program("caliber-smart"), False)
    lines = _LINES.format(seconds=seconds, program=shlex.quote(program.as_posix()))
    if not shutil.which("caliber", path=caller.env.get("PATH")):
        await caller.note("caliber is not on the PATH; run `npm install -g @rely-ai/caliber`.")
    if dry_run:
        return Report({"hook": str(hook), "lines": lines}, f"Would add to {hook}:\n{lines}")
    backup = await asyncio.to_thread(_install, hook, lines)
    text = f"Added to {hook}." + (f" The earlier one is kept as {backup}." if backup else "")
    return Report({"hook": str(hook), "backup": backup}, text)


async def uninstall(runtime: Runtime, caller: Caller, folder: Given = None) -> Report:
    """Leave the repository's pre-commit hook as it was."""
    _, hook = await git_hooks.find(runtime, caller, folder, _NAME)
    removed = await asyncio.to_thread(git_hooks.uninstall, hook)
    text = f"Removed from {hook}." if removed else f"It was not in {hook}."
    return Report({"hook": str(hook), "removed": removed}, text)


def _install(hook: Path, lines: str) -> str | None:
    backup = None
    if hook.is_file() and not git_hooks.is_installed(hook):
        backup = shutil.copy2(hook, f"{hook}.backup-{time.strftime('%Y%m%d-%H%M%S')}")
    git_hooks.install(hook, lines)
    return backup and str(backup)


COMMANDS = [Command("caliber-hook install", install), Command("caliber-hook uninstall", uninstall)]
