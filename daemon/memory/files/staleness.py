"""Whether the files that a memory is about have changed a lot, or gone, since it was stored."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.files import sketches
from claude_hooks.daemon.memory.files.moves import Moves, MovesCache
from claude_hooks.daemon.workspace.git import GitError, git
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory

_COMMIT = lazy_regex("[0-9a-f]{7,64}")
_MOST_CACHED = 2000
_GIT_SECONDS = 0.2
_UNKNOWN = "?"  # in place of a sketch: nothing shows whether the file was there


async def footing(
    runtime: Runtime, folder: str, files: list[str], env: Mapping[str, str]
) -> tuple[str | None, dict[str, str]]:
    """The commit and the sketches to store with a memory about `files`."""
    commit = None
    if find_repository(folder):
        with suppress(GitError):
            commit = await git(runtime, Path(folder), env, "rev-parse", "-q", "--verify", "HEAD")
    return commit or None, await asyncio.to_thread(sketches.of_files, folder, files)


class Staleness:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._committed: dict[tuple[str, str], asyncio.Task[str]] = {}

    async def of(
        self, memories: Sequence[Memory], project: Project, env: Mapping[str, str]
    ) -> dict[str, str]:
        """By id, for those that may be stale: a few words that say why.

        A file that git shows as renamed is followed, and `memories` are given its present name.
        """
        folder = project.folder
        memories = [one for one in memories if one.project == project.key and one.files]
        if not memories or not folder:
            return {}
        lookups = {one.id: self._from_git(one, folder, env) for one in memories if not one.sketches}
        asked: list[asyncio.Task[Any]] = [t for one in lookups.values() for t in one.values()]
        repository, moving = find_repository(folder), None
        misses_a_file = await asyncio.to_thread(_misses_a_file, memories, folder)
        if repository and misses_a_file:
            moving = self._runtime.spawn(self._runtime.service(MovesCache).of(repository, env))
            asked.append(moving)
        if not all(lookup.done() for lookup in asked):
            await asyncio.wait(asked, timeout=_GIT_SECONDS)
        moves = moving.result() if moving and moving.done() else None
        files = _Files(folder, moves, is_versioned=bool(repository))
        then = {one.id: one.sketches or _sketches_in(one, lookups[one.id]) for one in memories}
        return await asyncio.to_thread(
            lambda: {one.id: why for one in memories if (why := files.judge(one, then[one.id]))}
        )

    def _from_git(
        self, memory: Memory, top: str, env: Mapping[str, str]
    ) -> dict[str, asyncio.Task[str]]:
        """The sketches of an imported memory's files, if it names a commit."""
        if not _COMMIT.fullmatch(commit := memory.commit or ""):
            return {}
        if len(self._committed) > _MOST_CACHED:
            self._committed.clear()
        for name in (names := _watched(memory)):
            if (commit, name) not in self._committed:
                lookup = self._sketch(top, f"{commit}:{name}", env)
                self._committed[commit, name] = self._runtime.spawn(lookup)
        return {name: self._committed[commit, name] for name in names}

    async def _sketch(self, top: str, blob: str, env: Mapping[str, str]) -> str:
        try:
            content = await git(self._runtime, Path(top), env, "cat-file", "blob", blob)
        except GitError:
            return _UNKNOWN
        return await asyncio.to_thread(lambda: sketches.LineHashes.of(content.encode()).sketch())


class _Files(Struct, frozen=True):
    """A project's, as they are now. Blocks."""

    folder: str
    moves: Moves | None  # None outside a repository, and while git has not answered
    is_versioned: bool

    def judge(self, memory: Memory, then: Mapping[str, str]) -> str:
        """Empty unless at least half of the files are affected."""
        tracked = {name: one for name, one in then.items() if one and sketches.is_inside(name)}
        now = {name: self._present_name(name) for name in (*tracked, *_watched(memory))}
        changes = []
        for name, sketch in tracked.items():
            label = name[-60:] if now[name] == name else f"{name[-60:]}, now {now[name][-60:]},"
            if not sketches.is_there(path := Path(self.folder, now[name])):
                if self._is_gone(now[name], sketch, memory):
                    changes.append(f"{label} is gone")
            elif (lines := sketches.lines_now(path)) and lines.differ_much_from(sketch):
                changes.append(f"{label} has changed a lot")
        memory.files = [now.get(name, name) for name in memory.files]
        memory.sketches = {now.get(name, name): one for name, one in memory.sketches.items()}
        return changes[0] if changes and 2 * len(changes) >= len(tracked) else ""

    def _present_name(self, name: str) -> str:
        return self.moves.present_name(name) if self.moves else name

    def _is_gone(self, name: str, sketch: str, memory: Memory) -> bool:
        was_there = sketch != _UNKNOWN
        if not self.moves:
            return was_there and not self.is_versioned
        if (deleted := self.moves.deleted_at(name)) is not None:
            return deleted >= int(memory.time.timestamp())  # git counts whole seconds
        return was_there and not self.moves.is_elsewhere(name)


def _watched(memory: Memory) -> list[str]:
    return list(filter(sketches.is_inside, memory.files))[: sketches.MOST_FILES]


def _misses_a_file(memories: list[Memory], folder: str) -> bool:
    names = (name for one in memories for name in _watched(one) if one.sketches.get(name) != "")
    return not all(sketches.is_there(Path(folder, name)) for name in names)


def _sketches_in(memory: Memory, lookups: Mapping[str, asyncio.Task[str]]) -> dict[str, str]:
    done = {name: lookup.result() for name, lookup in lookups.items() if lookup.done()}
    return dict.fromkeys(_watched(memory), _UNKNOWN) | done
