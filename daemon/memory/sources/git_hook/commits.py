"""Turning the commits that hooks have noted into memories."""

import asyncio
import os
import re
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from claude_hooks.client.common import optout
from claude_hooks.client.common.redact import redact, redact_within
from claude_hooks.client.setup import state_files
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.folder_watch import FolderWatch
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.sources.mirror import mirror, source_of
from claude_hooks.daemon.memory.store.memories import Memories, is_running
from claude_hooks.daemon.workspace.git import GitError, git
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.tombstones import source_mark

RECORD_JOB = "commit"
_TORN_SECONDS = 60
_MESSAGE_CHARS, _MOST_FILES = 8000, 20
_NOTED = lazy_regex(r"([0-9a-f]{40,64})\n(.+)\n(.+)\n([0-9a-f]*)\n(.*)\nend\n")
_FIX = lazy_regex(r"(?:bug|hot)?fix(?:e[sd])?\b", re.IGNORECASE)


class Noted(msgspec.Struct):
    commit: str
    top: str
    common: str
    before: str  # where HEAD was
    barred: bool = False


class Inbox:
    """A folder in which hooks leave a file for each commit. They are idle while it is missing.

    It is not the spool: a hook is plain shell, which cannot call the daemon or safely write JSON.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.folder = runtime.state.root / "commits"
        self._task: asyncio.Task[None] | None = None

    def open(self) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        if self._task:
            self._task.cancel()  # the folder that it watches may have been deleted
        self._task = self._runtime.spawn(self._watch())

    def close(self, *, for_good: bool) -> None:
        if self._task:
            self._task.cancel()
        self._task = None
        with suppress(OSError):
            for path in state_files.ours_in(self.folder) if for_good else ():
                path.unlink()
            if for_good:
                self.folder.rmdir()

    async def _watch(self) -> None:
        with closing(FolderWatch()) as watch:
            while True:
                try:
                    await self._take_in()
                    await self._runtime.after_start()
                    watch.follow([await asyncio.to_thread(os.path.realpath, self.folder)])
                    self._runtime.problems.clear("git_hook.inbox")
                except Exception as error:  # a boundary: the files stay for the next round
                    message = f"Commits are not being recorded: {error}"
                    self._runtime.problems.report(
                        "git_hook.inbox", message, "run `git-hook install`"
                    )
                await watch.wait(_TORN_SECONDS)

    async def _take_in(self) -> None:
        if await asyncio.to_thread(os.listdir, self.folder):  # which raises if it has gone
            for path, noted in await asyncio.to_thread(self._waiting):
                if noted:
                    await self._runtime.jobs.add(RECORD_JOB, noted, key=noted.commit)
                path.unlink(missing_ok=True)

    def _waiting(self) -> list[tuple[Path, Noted | None]]:
        waiting: list[tuple[Path, Noted | None]] = []
        for path in sorted(
            state_files.ours_in(self.folder), key=lambda path: path.stat().st_mtime_ns
        ):
            if found := _NOTED.fullmatch(path.read_text("utf-8", "replace")):
                off = optout.is_disabled({"CLAUDE_HOOKS_DISABLED": found[5]})
                waiting.append((path, Noted(found[1], found[2], found[3], found[4], off)))
            elif time.time() - path.stat().st_mtime > _TORN_SECONDS:
                waiting.append((path, None))
        return waiting


async def record(runtime: Runtime, noted: Noted) -> None:
    marker = runtime.config[General].disable_marker_filename
    if not is_running(runtime) or not optout.allows(optout.kept_in(noted.top, marker), "memory"):
        return
    memories = runtime.service(Memories)
    # A worktree may be gone by now, while its commits are not.
    exists = await asyncio.to_thread(os.path.isdir, noted.top)
    top = Path(noted.top) if exists else Path(noted.top, noted.common).parent
    try:
        memory, parents = await _read(runtime, top, noted.commit)
    except GitError as error:
        message = f"Commit {noted.commit[:8]} in {noted.top} could not be recorded ({error})"
        runtime.problems.report("git_hook.commit", message, "none is needed", incident=True)
        return
    if noted.barred:  # else a rebase would bring it in
        return await asyncio.to_thread(memories.tombstones.add, [source_mark(memory.source or "")])
    amended = set()
    if noted.before and noted.before not in parents:
        with suppress(GitError):
            earlier, its_parents = await _read(runtime, top, noted.before)
            amended = {earlier.source or ""} if its_parents == parents else set()
    if not any(source_mark(source) in memories.tombstones for source in amended):
        memory.project = (await memories.project(str(top), str(top), {})).key
        await mirror(memories, [memory], amended - {memory.source})


async def _read(runtime: Runtime, top: Path, commit: str) -> tuple[Memory, list[str]]:
    form = "--format=%P%x00%at%x00%an%x00%B%x00", "--encoding=UTF-8", "--no-show-signature"
    listing = "--name-only", "--no-renames", "--root", "-z"
    said = await git(runtime, top, {}, "log", "-1", *form, *listing, commit, "--")
    parents, seconds, author, message, *names = said.split("\0")
    files = [redact(name.strip("\n")) for name in names if name.strip()]
    message = redact_within(message.strip(), _MESSAGE_CHARS)
    more = f" and {len(files) - _MOST_FILES:,} more" if len(files) > _MOST_FILES else ""
    listed = f"\nFiles: {', '.join(one[-200:] for one in files[:_MOST_FILES])}{more}"
    memory = Memory(
        text=f"Commit {commit[:8]}: {message}{listed if files else ''}",
        kind="fix" if _FIX.match(message) else "general",
        project="",
        time=datetime.fromtimestamp(int(seconds or 0), UTC),
        files=files[:_MOST_FILES],
        tags=["commit"],
        commit=commit,
        metadata={"author": redact(author)},
        # What a rebase keeps, so that it updates the memory instead of adding another.
        source=source_of("commit", author, seconds, message, *files),
    )
    return memory, parents.split()
