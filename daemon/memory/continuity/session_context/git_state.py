"""What git has to say when a session starts."""

import asyncio
import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from claude_hooks.client.common.files import file_stamp, read_text
from claude_hooks.client.common.redact import redact
from claude_hooks.client.common.repository import Repository, find_repository
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.merge import Item
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import SessionStart
from claude_hooks.daemon.workspace import claude_settings, project_folders
from claude_hooks.daemon.workspace.git import GitError, branch_of, changes, git
from claude_hooks.daemon.workspace.nesting import repository_of
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.lazy_regex import lazy_regex

_MOST_COMMITS, _MOST_WORK_TREES = 3, 100
_SUBJECT_CHARS, _NAMES_CHARS = 50, 70
_SMALL_INDEX_BYTES = 200_000  # about 2,000 files, which `git status` goes through in milliseconds
_LOG = ("log", "--no-show-signature", "--ignore-missing", "--format=%H%x09%cs%x09%an%x09%s")
_STATES = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
}

# With a system prompt or an agent of the user's own, or by its setting, Claude Code may give none.
_WITHOUT_GIT = lazy_regex(
    r'^--(?:system-prompt|agent\b)|"agent"\s*:\s*"|"includeGitInstructions"\s*:\s*false'
)


class Logs:
    """Each work tree's last commits, kept while its reflog shows that HEAD has not moved."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._known: dict[Path, tuple[object, list[list[str]]]] = {}

    async def recent(self, top: Path, env: Mapping[str, str]) -> list[list[str]]:
        repository = find_repository(str(top))
        stamp = repository and file_stamp(repository.own / "logs" / "HEAD")
        if not stamp or self._known.get(top, (None,))[0] != stamp:
            log = await git(self._runtime, top, env, *_LOG, f"-{_MOST_COMMITS}", "HEAD")
            self._known = dict(list(self._known.items())[-_MOST_WORK_TREES:])
            self._known[top] = stamp, _commits(log)
        return self._known[top][1]


def comes_from_claude_code(call: Call[SessionStart]) -> bool:
    """Whether it gives the model a fresh branch, status and log of its own. In doubt, no."""
    env = call.env
    if (
        call.event.source not in ("startup", "clear", "compact")  # else it keeps the old ones
        or env.get("CLAUDE_CODE_ENTRYPOINT") not in ("cli", "sdk-cli")
        or env.get("CLAUDE_CODE_REMOTE")
        or env.get("CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS")
        or find_repository(call.cwd) != find_repository(call.start_folder)
    ):
        return False
    words = claude_settings.command_line(call)
    if not words or any(map(_WITHOUT_GIT.search, words)):
        return False
    try:
        texts = (read_text(file, "replace") for file in claude_settings.files(call, words))
        return not any(map(_WITHOUT_GIT.search, texts))
    except OSError:
        return False


def is_small(repository: Repository) -> bool:
    try:
        return (repository.own / "index").stat().st_size <= _SMALL_INDEX_BYTES
    except OSError:
        return True


def last_commit_time(folder: str, branch: str) -> float:
    """When the branch last moved, by its reflog, which needs no git. 0 if that is not known."""
    if branch and (repository := repository_of(folder)):
        with suppress(OSError, ValueError):
            return (repository.common / "logs/refs/heads" / branch).stat().st_mtime
    return 0


async def note_head(runtime: Runtime, project: Project, env: Mapping[str, str]) -> None:
    if repository_of(project.folder):
        with suppress(GitError):
            for head, *_ in (await runtime.service(Logs).recent(Path(project.folder), env))[:1]:
                _swap_head(runtime, project, head)


async def history(
    runtime: Runtime, project: Project, env: Mapping[str, str], *, is_new: bool, brief: bool
) -> list[Item]:
    """`is_new`: the session is not the one that last worked here. `brief`: it has the basics."""
    top = Path(project.folder)
    commits = await runtime.service(Logs).recent(top, env)
    head = commits[0][0] if commits else ""
    repository = repository_of(project.folder)
    states = {
        name for file, name in _STATES.items() if repository and (repository.own / file).exists()
    }
    branch = await branch_of(runtime, project.folder, env)
    where = f"Branch: {branch or 'none (detached HEAD)'}" + "".join(
        f"; a {s} is in progress" for s in states
    )
    since = ""
    if (last := _swap_head(runtime, project, head)) and is_new and head and last != head:
        with suppress(GitError):  # as when that commit has been rebased away and pruned
            since = await _since(runtime, top, env, last)
    log = "; ".join(one_line(one[3], _SUBJECT_CHARS) for one in commits[: 1 if since else None])
    texts = (
        [where if states else "", since]
        if brief
        else [where, since, log and f"Recent commits: {log}"]
    )
    return [_item(text) for text in texts if text]


async def work_tree(
    runtime: Runtime, repository: Repository, env: Mapping[str, str], room: int = _NAMES_CHARS
) -> list[Item]:
    rows = await changes(runtime, repository, env, "-unormal")
    names = [f"{letters.replace('.', '')} {name}" for letters, name in rows]
    return [_item(f"Uncommitted: {_some(names, room)}" if rows else "Uncommitted: nothing")]


async def _since(runtime: Runtime, top: Path, env: Mapping[str, str], last: str) -> str:
    log, diff = await asyncio.gather(
        git(runtime, top, env, *_LOG, "-100", f"{last}..HEAD"),
        git(runtime, top, env, "diff-tree", "-r", "-z", "--name-only", last, "HEAD"),
    )
    commits, files = _commits(log), list(filter(None, diff.split("\0")))
    authors = _some(list(dict.fromkeys(commit[2] for commit in commits)), _NAMES_CHARS // 3)
    count = (
        f"{len(commits)}{' or more' if len(commits) == 100 else ''}"
        f" new commit{'' if len(commits) == 1 else 's'}"
    )
    moved = f"{count} by {authors}" if commits else f"HEAD has moved back from {last[:7]}"
    return f"Since the last session: {moved}" + (f"; changed: {_some(files)}" if files else "")


def _swap_head(runtime: Runtime, project: Project, head: str) -> str:
    """Returns the commit at which this work tree was last seen."""
    path, last = (
        project_folders.folder_of(runtime, project)
        / "heads"
        / project_folders.file_name(project.folder),
        "",
    )
    with suppress(OSError):
        last = path.read_text("ascii", "replace")
    with suppress(OSError):
        if head and head != last:
            project_folders.write(path, head.encode())
    return last if re.fullmatch("[0-9a-f]{40,64}", last) else ""


def _commits(log: str) -> list[list[str]]:
    rows = (line.split("\t", 3) for line in log.split("\n"))
    return [
        [one_line(redact(field[:400]), 90) for field in (*row, "")[:4]]
        for row in rows
        if len(row) > 2
    ]


def _some(names: list[str], room: int = _NAMES_CHARS) -> str:
    """The first, and as many more as there is room for."""
    lengths = accumulate(len(name) + 2 for name in names[:room])
    shown = names[: max(sum(length <= room for length in lengths), 1)]
    more = len(names) - len(shown)
    return ", ".join(one_line(name, 80) for name in shown) + (
        f" and {more:,} more" if more > 0 else ""
    )


def _item(text: str) -> Item:
    """Keyed by its text, so that a resumed session hears only what is new."""
    return Item(text, f"git:{hashlib.sha256(text.encode()).hexdigest()[:12]}")
