"""When a repository may be changed, and pulling and pushing."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from claude_hooks.client.common.repository import Repository
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.sessions.autocommit import AutocommitConfig
from claude_hooks.daemon.workspace import git

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_LOG": "bisection",
}


class Locks(defaultdict[Path, asyncio.Lock]):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(asyncio.Lock)


async def obstacle(
    runtime: Runtime, repository: Repository, env: Mapping[str, str], *, writing: bool = True
) -> str:
    for name, operation in _UNDER_WAY.items():
        if (repository.own / name).exists():
            return f"a {operation} is under way"
    if await git.git(runtime, repository.top, env, "ls-files", "--unmerged"):
        return "there are conflicts to resolve"
    if not (branch := await git.branch_of(runtime, str(repository.top), env)):
        return "HEAD is on no branch"
    skipped = runtime.config[AutocommitConfig].skipped_branches
    if writing and any(fnmatchcase(branch, pattern) for pattern in skipped):
        return f"{branch} is in autocommit.skipped_branches"
    return ""


async def pull(runtime: Runtime, repository: Repository, env: Mapping[str, str]) -> str:
    top = repository.top
    async with runtime.service(Locks)[top]:
        if not await _upstream(runtime, repository, env):
            return ""
        await git.act(runtime, top, env, "fetch", "--quiet")
        if not (behind := await _count(runtime, top, env, "HEAD..@{upstream}")):
            return ""
        reason = await obstacle(runtime, repository, env, writing=False)
        if not reason and await git.changes(runtime, repository, env, "--untracked-files=no"):
            reason = "there is uncommitted work"
        if not reason and await _count(runtime, top, env, "@{upstream}..HEAD"):
            reason = "the branch has commits of its own"
        if reason:
            return f"Did not pull {counted(behind, 'new commit')}, since {reason}."
        words = "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "@{upstream}"
        await git.act(runtime, top, env, *words)
        return f"Pulled {counted(behind, 'commit')}."


async def push(runtime: Runtime, repository: Repository, env: Mapping[str, str]) -> str:
    """Only to an upstream of the branch's own name: a topic branch often follows main."""
    top = repository.top
    async with runtime.service(Locks)[top]:
        remote, theirs = await _upstream(runtime, repository, env) or ("", "")
        if theirs != f"refs/heads/{await git.branch_of(runtime, str(top), env)}":
            return ""
        ahead = await _count(runtime, top, env, "@{upstream}..HEAD")
        if not ahead or await obstacle(runtime, repository, env):
            return ""
        await git.act(runtime, top, env, "push", "--quiet", "--", remote, f"HEAD:{theirs}")
        return f"Pushed {counted(ahead, 'commit')}."


async def _upstream(runtime: Runtime, repository: Repository, env: Mapping[str, str]) -> list[str]:
    """Its remote and its name there, if the branch has one that still exists."""
    branch = await git.branch_of(runtime, str(repository.top), env)
    form = "--format=%(upstream:remotename) %(upstream:remoteref) %(upstream:trackshort)"
    said = await git.git(runtime, repository.top, env, "for-each-ref", form, f"refs/heads/{branch}")
    return said.split()[:2] if branch and len(said.split()) == 3 else []


async def _count(runtime: Runtime, top: Path, env: Mapping[str, str], span: str) -> int:
    return int(await git.git(runtime, top, env, "rev-list", "--count", span) or 0)
