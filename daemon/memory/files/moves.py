"""What git knows of files missing from a work tree: renamed, deleted, or only elsewhere."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from claude_hooks.client.common.files import file_stamp, read_text
from claude_hooks.client.common.repository import Repository
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.files.sketches import is_there
from claude_hooks.daemon.workspace.git import GitError, git

_MOST_WORK_TREES = 32
_NOT_COMMITTED = float("inf")
_LISTING = ("--name-status", "-z")
_LOG = ("log", "-500", "--no-show-signature", "--ignore-missing", "--format=%ct", *_LISTING)
_HISTORY = (*_LOG, "-M", "--first-parent", "-m", "HEAD")
_OTHER_BRANCHES = (*_LOG, "--no-renames", "--all", "--not", "HEAD")
_STAGED = ("diff-index", "--cached", "-M", *_LISTING, "HEAD")


class PathChange(Struct, frozen=True):
    """The last that a path has had."""

    status: str  # git's letter
    time: float
    new_name: str = ""


Changes = dict[str, PathChange]


class Moves(Struct, frozen=True):
    repository: Repository
    staged: Changes
    committed: Changes
    on_other_branches: Changes

    def present_name(self, name: str) -> str:
        """After any renames."""
        passed = set()
        while name not in passed and not is_there(self.repository.top / name):
            passed.add(name)
            change = self._last(name)
            name = (change and change.new_name) or name
        return name

    def deleted_at(self, name: str) -> float | None:
        change = self._last(name)
        return change.time if change and change.status == "D" else None

    def is_elsewhere(self, name: str) -> bool:
        """On another branch, in another work tree, or outside a sparse checkout. Blocks."""
        if name in self.on_other_branches or is_there(self.repository.own / "info/sparse-checkout"):
            return True
        return any(is_there(top / name) for top in self._work_trees())

    def _last(self, name: str) -> PathChange | None:
        return self.staged.get(name) or self.committed.get(name)

    def _work_trees(self) -> Iterator[Path]:
        yield self.repository.main_top
        for pointer in self.repository.common.glob("worktrees/*/gitdir"):
            with suppress(OSError):
                yield (pointer.parent / read_text(pointer, "replace").strip()).parent


class MovesCache:
    """Git is asked in the background, and again only when the commit or the index has changed."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._asked: Recent[object, tuple[object, asyncio.Task[Changes]]] = Recent(
            3 * _MOST_WORK_TREES
        )

    async def of(self, repository: Repository, env: Mapping[str, str]) -> Moves:
        """Cancelling this leaves git to finish for the next caller."""
        names = ("HEAD", "logs/HEAD", "reftable/tables.list")
        head = [file_stamp(repository.own / name) for name in names]
        index = file_stamp(repository.own / "index")
        questions = ((_STAGED, [*head, index]), (_HISTORY, head), (_OTHER_BRANCHES, head))
        answers = [self._answer(repository.top, env, words, stamp) for words, stamp in questions]
        return Moves(repository, *[await asyncio.shield(answer) for answer in answers])

    def _answer(
        self, top: Path, env: Mapping[str, str], words: tuple[str, ...], stamp: object
    ) -> asyncio.Task[Changes]:
        known = self._asked.get((top, words))
        if not known or known[0] != stamp:
            known = self._asked[top, words] = stamp, self._runtime.spawn(self._ask(top, env, words))
        return known[1]

    async def _ask(self, top: Path, env: Mapping[str, str], words: tuple[str, ...]) -> Changes:
        try:
            return await asyncio.to_thread(_changes_in, await git(self._runtime, top, env, *words))
        except GitError:  # as before the first commit
            return {}


def _changes_in(listing: str) -> Changes:
    """Each commit's time, newest first, and then for each file its status and its names."""
    changes: Changes = {}
    time, fields = _NOT_COMMITTED, iter(listing.split("\0"))
    for field in fields:
        if (status := field.strip()).isdigit():
            time = float(status)
        elif status:
            name = next(fields, "")
            new_name = next(fields, "") if status[0] == "R" else ""
            changes.setdefault(name, PathChange(status[0], time, new_name))
    return changes
