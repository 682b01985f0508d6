"""Running git in a repository."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.repository import Repository, find_repository
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.trust import find_program, is_trusted
from claude_hooks.providers.child import in_waiting_thread, run_briefly, run_to_end
from claude_hooks.providers.errors import ProviderError

_QUICK_CHARS = 50_000  # more output is read off the event loop
_TIMEOUT_SECONDS, _ACT_SECONDS = 30, 300
# These would point git at another repository than the folder's own.
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_CONFIG")


class GitError(UserError):
    """git is missing, or refuses the repository."""


async def git(
    runtime: Runtime, top: Path, env: Mapping[str, str], *arguments: str, stdin: str = ""
) -> str:
    """Its output. Exit status 1, which is git's "no" or "none", is not an error."""
    # A repository's own config must not get to run a program, nor to fetch.
    words = ["-c", "core.fsmonitor=false", "-c", "protocol.allow=never", *arguments]
    program, env = await _program(runtime, top, env)
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    try:
        done = await in_waiting_thread(
            run_briefly, [program, *words], _TIMEOUT_SECONDS, env, top, stdin.encode()
        )
    except ProviderError as error:
        raise GitError(str(error)) from None
    if done.returncode not in (0, 1):
        raise GitError(done.stderr.decode(errors="replace").strip().partition("\n")[0])
    return done.stdout.decode(errors="replace").strip()


async def act(
    runtime: Runtime, top: Path, env: Mapping[str, str], *arguments: str, stdin: str = ""
) -> None:
    """As the user would run it, with hooks and the network, and so only in a trusted folder."""
    if not await is_trusted(runtime, str(top)):
        raise GitError("the folder is not trusted")
    program, env = await _program(runtime, top, env)
    env |= {"GIT_TERMINAL_PROMPT": "0"}
    try:
        status, said = await run_to_end(
            [program, *arguments], _ACT_SECONDS, env, top, stdin.encode()
        )
    except ProviderError as error:
        raise GitError(str(error)) from None
    if status:
        lines = [one.strip() for one in said.splitlines() if one.strip() and one[:5] != "hint:"]
        fatal = [one for one in lines if one.startswith("fatal:")]
        raise GitError("; ".join(fatal or lines[-3:])[:300] or f"git gave exit status {status}")


async def _program(
    runtime: Runtime, top: Path, env: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    env = {name: value for name, value in (env or os.environ).items() if name not in _REDIRECTING}
    program = await find_program(runtime, "git", env, str(top))
    if program is None:
        raise GitError("git is not on the PATH")
    return program, env


async def branch_of(runtime: Runtime, folder: str, env: Mapping[str, str]) -> str:
    """Empty outside a repository, and on no branch. During a rebase, the one being rebased."""
    if not (repository := find_repository(folder)):
        return ""
    for name in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name"):
        with suppress(OSError, GitError):
            branch = (
                (repository.own / name)
                .read_text("utf-8", "replace")
                .partition("refs/heads/")[2]
                .strip()
            )
            if branch == ".invalid":  # the refs are in a reftable
                return await git(runtime, repository.top, env, "branch", "--show-current")
            if branch:
                return branch
    return ""


async def changes(
    runtime: Runtime, repository: Repository, env: Mapping[str, str], *arguments: str
) -> list[tuple[str, str]]:
    """What `git status` lists, as its two letters and the path. `arguments` go to it."""
    options = await _without_filters(runtime, repository, env)
    status = ["status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=dirty"]
    said = await git(runtime, repository.top, env, *options, *status, *arguments)
    return (
        _status_rows(said)
        if len(said) < _QUICK_CHARS
        else await asyncio.to_thread(_status_rows, said)
    )


def _status_rows(said: str) -> list[tuple[str, str]]:
    fields = {"?": 1, "1": 8, "u": 10}
    rows = (row.split(" ", fields[row[0]]) for row in said.split("\0") if row[:1] in fields)
    return [("??" if row[0] == "?" else row[1], row[-1]) for row in rows]


async def diff(
    runtime: Runtime, repository: Repository, env: Mapping[str, str], *arguments: str
) -> str:
    """As a patch with a/ and b/, whatever the user's config. `arguments` go to `git diff`."""
    options = [*await _without_filters(runtime, repository, env), "-c", "core.quotePath=false"]
    plain = "--no-ext-diff --no-textconv --no-color --no-renames --ignore-submodules"
    words = ["diff", *plain.split(), "--src-prefix=a/", "--dst-prefix=b/", *arguments]
    return await git(runtime, repository.top, env, *options, *words)


async def files_in(
    runtime: Runtime, folder: Path, env: Mapping[str, str], excluded: Sequence[str] = ()
) -> list[str]:
    """What is not ignored, in nested repositories too. `excluded` are as in a .gitignore."""
    listing = ["ls-files", "-z"]
    if not find_repository(str(folder)):
        listing[:0] = "--git-dir", _empty_repository(runtime), "--work-tree", "."
    patterns = [f"--exclude={one}" for one in excluded]
    untracked, tracked, unwanted = [
        set(said.split("\0"))
        for said in await asyncio.gather(
            git(runtime, folder, env, *listing, "--others", "--exclude-standard", *patterns),
            git(runtime, folder, env, *listing),
            git(
                runtime,
                folder,
                env,
                *listing,
                "--cached",
                "--ignored",
                "--exclude=/.git",
                *patterns,
            ),
        )
    ]
    names = (untracked | tracked) - unwanted - {""}
    nested = {name for name in names if name[-1] == "/"}
    with suppress(OSError):
        declared = (folder / ".gitmodules").read_text("utf-8", "replace")
        nested |= names.intersection(re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", declared))
    for name in nested:
        if (folder / name / ".git").exists() and not (folder / name).is_symlink():
            with suppress(GitError):  # such as another user's
                inner = await files_in(runtime, folder / name, env, excluded)
                names.update(f"{name.rstrip('/')}/{one}" for one in inner)
    return list(names - nested)


def _empty_repository(runtime: Runtime) -> str:
    """With it, git honours .gitignore in a folder that is no repository."""
    folder = runtime.state.run / "empty.git"
    if not (folder / "HEAD").exists():
        for name in ("objects", "refs"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
    return str(folder)


async def _without_filters(
    runtime: Runtime, repository: Repository, env: Mapping[str, str]
) -> list[str]:
    """Comparing a file runs its clean filter, which the repository's own config may name."""
    with suppress(OSError):
        if not re.search(
            rb"(?i)filter|include|worktreeconfig", (repository.common / "config").read_bytes()
        ):
            return []
    if await is_trusted(runtime, str(repository.top)):
        return []
    query = ["config", "--show-scope", "--name-only", "--get-regexp", r"^filter\."]
    lines = (await git(runtime, repository.top, env, *query)).splitlines()
    names = [line.partition("\t")[2] for line in lines if line.startswith(("local", "worktree"))]
    if any("=" in name for name in names):
        raise GitError("its config has a filter that cannot be turned off")
    return [word for name in names for word in ("-c", f"{name}=")]
