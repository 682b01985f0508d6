"""What the git hook feature adds to the daemon: `git-hook install` and `uninstall`."""

import asyncio
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.repository import Repository
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.feature import Check, Job, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.sources.git_hook import GitHookConfig, script
from claude_hooks.daemon.memory.sources.git_hook.commits import RECORD_JOB, Inbox, Noted, record
from claude_hooks.daemon.memory.store.memories import required
from claude_hooks.daemon.workspace import git_hooks
from claude_hooks.daemon.workspace.git import git
from claude_hooks.providers.database import Migration

Given = Annotated[str | None, Meta(title="DIR", description="The repository; else this one.")]


async def install(runtime: Runtime, caller: Caller, folder: Given = None) -> Report:
    """Record each commit of a repository as a memory. An existing hook keeps running."""
    required(runtime)
    repository, hook = await git_hooks.find(runtime, caller, folder, script.NAME)
    inbox, marker = runtime.service(Inbox), runtime.config[General].disable_marker_filename
    remark = await _reach(runtime, caller, repository, hook)
    try:
        chained = await asyncio.to_thread(
            git_hooks.install, hook, script.lines(inbox.folder, marker)
        )
    except OSError as error:
        raise UserError(f"{hook} cannot be written ({error}); check core.hooksPath") from None
    await runtime.database.query("INSERT OR IGNORE INTO git_hooks VALUES (?)", str(hook))
    inbox.open()
    if remark:
        await caller.note(remark)
    text = f"Commits are now recorded, by {hook}." + (
        " The hook that was there still runs." if chained else ""
    )
    return Report({"hook": str(hook), "chained": chained, "warning": remark or None}, text)


async def uninstall(runtime: Runtime, caller: Caller, folder: Given = None) -> Report:
    """Stop recording a repository's commits, and leave its hook as it was."""
    _, hook = await git_hooks.find(runtime, caller, folder, script.NAME)
    removed = await asyncio.to_thread(git_hooks.uninstall, hook)
    await runtime.database.query("DELETE FROM git_hooks WHERE path = ?", str(hook))
    text = f"Removed from {hook}. The memories stay." if removed else f"It was not in {hook}."
    return Report({"hook": str(hook), "removed": removed}, text)


async def _reach(runtime: Runtime, caller: Caller, repository: Repository, hook: Path) -> str:
    """A warning, if the change goes beyond this clone."""
    if hook.is_relative_to(repository.common.resolve()):
        return ""
    if not hook.is_relative_to(repository.top):
        return f"{hook.parent} lies outside this repository: all that use it will be recorded."
    if await git(runtime, repository.top, caller.env, "check-ignore", str(hook)):
        return ""
    return (
        f"{hook.parent} is tracked by git, so this change shows in `git status`. It names a"
        " folder of yours, and does nothing on other machines."
    )


async def _hooks(runtime: Runtime) -> list[Path]:
    return [Path(path) for (path,) in await runtime.database.query("SELECT path FROM git_hooks")]


async def _start(runtime: Runtime) -> None:
    inbox = runtime.service(Inbox)
    if inbox.folder.exists() or await _hooks(runtime):
        inbox.open()


async def _stop(runtime: Runtime) -> None:
    runtime.service(Inbox).close(for_good=not runtime.config[GitHookConfig].enabled)


async def _live_checks(runtime: Runtime) -> list[Check]:
    def check(hook: Path) -> Check:
        if git_hooks.is_installed(hook):
            return Check("git_hook", f"{hook} records commits")
        fix = "run `claude-hooks git-hook install` or `uninstall` in that repository"
        return Check("git_hook", f"{hook} has been replaced, and records no commits", fix)

    hooks = await _hooks(runtime)
    return await asyncio.to_thread(lambda: [check(one) for one in hooks if one.parent.exists()])


PARTS = Parts(
    commands=[Command("git-hook install", install), Command("git-hook uninstall", uninstall)],
    command_groups={"git-hook": "Record each commit as a memory."},
    jobs=[Job(RECORD_JOB, Noted, record)],
    migrations=[Migration("git hooks", "CREATE TABLE git_hooks (path TEXT PRIMARY KEY)")],
    start=_start,
    stop=_stop,
    live_checks=_live_checks,
)
