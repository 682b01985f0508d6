"""Whether the files that a memory is about have changed a lot, or gone, since it was stored."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ....client.repository import find_repository
from ....providers.lazy_regex import lazy_regex
from ....providers.memory.records import Memory
from ...core.runtime import Runtime
from ...workspace.git import GitError, git
from ...workspace.projects import Project
from . import sketches

_COMMIT = lazy_regex("[0-9a-f]{7,64}")
_MOST_CACHED = 2000
_GIT_SECONDS = 0.2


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
        """By id, for those that may be stale: a few words that say why."""
        then = {
            memory.id: memory.sketches or await self._from_git(memory, project.folder, env)
            for memory in memories
            if memory.project == project.key and memory.files and project.folder
        }
        if not then:
            return {}
        return await asyncio.to_thread(
            lambda: {one: why for one in then if (why := _changes(project.folder, then[one]))}
        )

    async def _from_git(self, memory: Memory, top: str, env: Mapping[str, str]) -> dict[str, str]:
        """For an imported memory. Without a commit, one can only tell that a file is gone."""
        files = list(filter(sketches.is_inside, memory.files))[: sketches.MOST_FILES]
        if not files or not _COMMIT.fullmatch(commit := memory.commit or ""):
            return dict.fromkeys(files, "0:")
        if len(self._committed) > _MOST_CACHED:
            self._committed.clear()
        for name in files:
            if (commit, name) not in self._committed:
                lookup = self._sketch(top, f"{commit}:{name}", env)
                self._committed[commit, name] = self._runtime.spawn(lookup)
        lookups = {name: self._committed[commit, name] for name in files}
        if not all(lookup.done() for lookup in lookups.values()):
            await asyncio.wait(lookups.values(), timeout=_GIT_SECONDS)
        return {name: one.result() if one.done() else "0:" for name, one in lookups.items()}

    async def _sketch(self, top: str, blob: str, env: Mapping[str, str]) -> str:
        try:
            content = await git(self._runtime, Path(top), env, "cat-file", "blob", blob)
        except GitError:
            return "0:"
        return await asyncio.to_thread(lambda: sketches.Lines.of(content.encode()).sketch())


def _changes(folder: str, then: Mapping[str, str]) -> str:
    """Empty unless at least half of the files are affected."""
    tracked = {name: sketch for name, sketch in then.items() if sketch and sketches.is_inside(name)}
    changes = []
    for name, sketch in tracked.items():
        if not sketches.is_there(path := Path(folder, name)):
            changes.append(f"{name[-60:]} is gone")
        elif (lines := sketches.lines_now(path)) and lines.differ_much_from(sketch):
            changes.append(f"{name[-60:]} has changed a lot")
    return changes[0] if changes and 2 * len(changes) >= len(tracked) else ""
