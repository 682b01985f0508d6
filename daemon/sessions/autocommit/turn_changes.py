"""Telling a turn's changes from everyone else's.

A file is the turn's if it held nobody else's work as the turn began, and last changed while one
of the turn's tools was at work: an edit of that file, or any shell command.
"""

import asyncio
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from claude_hooks.client.common.files import file_stamp
from claude_hooks.client.common.repository import Repository
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace import git

_MOST_TOOL_RUNS = 2000
_SLACK = 0.05  # a file's time comes from a coarser clock
_HOOK_SECONDS = 0.5  # between a tool's end and our hearing of it
_FORMATTER_SECONDS = 30  # for which the user's own hooks may go on changing an edited file


class ToolRun(Struct):
    began: float
    ended: float
    file: str = ""  # empty for a command, which may change any


class _LastChange(NamedTuple):
    time: float  # of a deleted file, its folder's
    inode: int  # 0 for a deleted file


class TurnChanges:
    """It takes over from that of the session's last turn, which may have been interrupted."""

    def __init__(
        self,
        runtime: Runtime,
        repository: Repository,
        env: Mapping[str, str],
        began: float,
        earlier: "TurnChanges | None",
    ) -> None:
        self.repository, self.began, self.prompt = repository, began, ""
        # Replaced and never changed, since threads read it while hooks note more.
        self._tool_runs: tuple[ToolRun, ...] = earlier._tool_runs if earlier else ()
        self._runtime, self._env = runtime, env
        self._before: dict[str, _LastChange] = {}  # what was uncommitted as it began
        self._last_edit: ToolRun | None = None
        self._known_others: set[str] = set()
        self._deleted: dict[str, bool] = {}  # whether by one of our commands
        self._first_look = self._looking = runtime.spawn_trailing(self._look_around(earlier))

    async def catch_up(self, seconds: float) -> None:
        """Before a tool runs. What it changes before git has looked would seem someone else's."""
        await asyncio.wait([self._first_look], timeout=seconds)

    def note(self, ended: float, milliseconds: float | None, file: str = "") -> None:
        self.note_next_step(ended)
        began = self.began if milliseconds is None else ended - milliseconds / 1e3 - _HOOK_SECONDS
        if ended - (milliseconds or 0) / 1e3 >= self.began:  # else the prompt came while it ran
            began = max(began, self.began)
        self.add_runs([run := ToolRun(began - _SLACK, ended, file and os.path.realpath(file))])
        if file:
            self._last_edit = run
        else:
            self._looking = self._runtime.spawn_trailing(self._note_deletions(self._looking, run))

    def add_runs(self, runs: Iterable[ToolRun]) -> None:
        self._tool_runs = (*self._tool_runs, *runs)[-_MOST_TOOL_RUNS:]

    @property
    def has_used_tools(self) -> bool:
        return bool(self._tool_runs)

    def note_next_step(self, moment: float) -> None:
        if edit := self._last_edit:
            edit.ended, self._last_edit = min(moment, edit.ended + _FORMATTER_SECONDS), None

    def edited_since(self, moment: float) -> set[str]:
        """As git names them."""
        top = self.repository.top
        files = (Path(one.file) for one in self._tool_runs if one.file and one.ended >= moment)
        return {file.relative_to(top).as_posix() for file in files if file.is_relative_to(top)}

    def covers(self, path: Path, moment: float | None = None) -> bool:
        moment, files = moment or _last_change(path).time, ("", str(path))
        return any(s.began <= moment <= s.ended and s.file in files for s in self._tool_runs)

    async def sort(self, names: Collection[str]) -> tuple[set[str], set[str]]:
        """Those that are the turn's own, and those that it has changed but must leave."""
        await asyncio.shield(self._looking)
        return await asyncio.to_thread(self._sort, names)  # there may be a whole node_modules

    def _sort(self, names: Collection[str]) -> tuple[set[str], set[str]]:
        others, top = self._others(), self.repository.top
        inodes = {self._before[name].inode for name in others} - {0}  # they may have been moved
        last_changes = {name: _last_change(top / name) for name in names}
        changed = {
            name
            for name, last in last_changes.items()
            if last != self._before.get(name) or name not in others
            if (self.covers(top / name, last.time) if last.inode else self._deleted.get(name))
        }
        own = {name for name in changed - others if last_changes[name].inode not in inodes}
        edited = self.edited_since(self.began).intersection(names)
        return own, (changed | edited) - own

    def _others(self) -> set[str]:
        """Worked out late, since a command that was running as the turn began is heard of late."""
        return self._known_others | {
            name
            for name, last in self._before.items()
            if not self.covers(self.repository.top / name, last.time)
            and not self._deleted.get(name)
        }

    async def _look_around(self, earlier: "TurnChanges | None") -> None:
        await self._runtime.jobs.give_way()
        names = await uncommitted(self._runtime, self.repository, self._env)
        top = self.repository.top
        self._before = await asyncio.to_thread(
            lambda: {name: _last_change(top / name) for name in names}
        )
        self._known_others = set(names)
        if earlier:
            await asyncio.wait([earlier._looking])
            if not earlier._looking.exception():
                self._known_others &= await asyncio.to_thread(earlier._others)
                self._deleted = {n: ours for n, ours in earlier._deleted.items() if n in names}

    async def _note_deletions(self, before: "asyncio.Task[None]", run: ToolRun) -> None:
        """At once, since a folder's time tells only of its last change."""
        await before
        await self._runtime.jobs.give_way()
        tracked = await git.changes(self._runtime, self.repository, self._env, "-uno")
        for name in (name for letters, name in tracked if "D" in letters):
            moment = _last_change(self.repository.top / name).time
            self._deleted.setdefault(name, moment >= run.began)


async def uncommitted(
    runtime: Runtime, repository: Repository, env: Mapping[str, str]
) -> dict[str, str]:
    """Each file's two letters. Submodules and nested repositories are left out."""
    found = await git.changes(runtime, repository, env, "--untracked-files=all")
    return await asyncio.to_thread(
        lambda: {name: letters for letters, name in found if not _is_folder(repository.top / name)}
    )


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _last_change(path: Path) -> _LastChange:
    """A move changes only the ctime."""
    for place in (path, *path.parents):
        if stamp := file_stamp(place, follow_links=False):
            moment = max(stamp.modified_ns if os.name == "nt" else 0, stamp.changed_ns) / 1e9
            return _LastChange(moment, (stamp.inode or -1) if place is path else 0)
    return _LastChange(0, 0)
