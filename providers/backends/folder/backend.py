"""The folder back end. The folder is touched only from a thread that nothing has to wait for."""

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple, TypeVar

from claude_hooks.providers import database
from claude_hooks.providers.backends import Change, Found, Page, Position, Search, Space
from claude_hooks.providers.backends.folder import files
from claude_hooks.providers.backends.folder.contents import MovedError
from claude_hooks.providers.backends.folder.index import Index
from claude_hooks.providers.backends.folder.replica import Replica
from claude_hooks.providers.errors import RefusedError, UnreachableError

T = TypeVar("T")

_MOST_MOVES = 20


class Standing(NamedTuple):
    machine: str
    machines: list[str]  # that have written there
    conflict_copies: int
    faults: list[tuple[str, str]]  # each with its fix


class Folder:
    erases = True

    def __init__(self, path: str, index: Path | None = None, *, writes: bool = True) -> None:
        """Without a file for its index, it reads the whole folder each time it is opened."""
        self._path, self._index_path, self._writes = Path(os.path.expanduser(path)), index, writes
        self.files_at = self._path / files.SUBFOLDER
        self._index: Index | None = None
        self._replica: Replica | None = None
        self._turn = asyncio.Lock()  # held until the thread ends, even if its caller has left
        self._on_change: Callable[[], object] = lambda: None

    def watch(self, on_change: Callable[[], object]) -> None:
        """It is called by `look`."""
        self._on_change = on_change

    async def look(self) -> None:
        """It compares the files' sizes and times, and reads none."""
        if await self._use(lambda replica: replica.contents.has_changed()):
            self._on_change()

    async def connect(self) -> str:
        if not self._path.is_absolute():
            raise RefusedError("its path must be a whole one, such as ~/Sync")
        await self._in_thread(self._open)
        return str(self.files_at)

    async def close(self) -> None:
        if not self._turn.locked():  # else the drive hangs, and the thread has the index
            await self._in_thread(self._close_index)

    async def search(self, search: Search) -> list[Found]:
        return await self._use(lambda replica: replica.search(search))

    async def store(self, changes: Sequence[Change], space: Space) -> None:
        await self._use(lambda replica: replica.store(changes))

    async def commit(self, changes: Sequence[Change], space: Space, seen: Position) -> Position:
        return await self._use(lambda replica: replica.commit(changes, seen))

    async def changes(self, after: Position, space: Space) -> Page:
        return await self._use(lambda replica: replica.changes(after))

    async def standing(self) -> Standing:
        return await self._use(
            lambda one: Standing(
                one.contents.machine, one.machines(), one.conflict_copies(), one.faults()
            )
        )

    def _open(self) -> None:
        if self._index_path:  # the file may have been replaced
            self._close_index()
        try:
            self._index = self._index or Index(self._index_path)
        except database.DAMAGED:
            self._discard_index()
            self._index = Index(self._index_path)
        birth = f"{path} {path.stat().st_ino}" if (path := self._index_path) else "none"
        self._replica = Replica(self._path, self._index, birth, writes=self._writes)

    def _close_index(self) -> None:
        if self._index:
            self._index.connection.close()
        self._index = self._replica = None

    def _discard_index(self) -> None:
        self._close_index()
        for suffix in ("", "-wal", "-shm") if self._index_path else ():
            Path(f"{self._index_path}{suffix}").unlink(missing_ok=True)

    async def _use(self, work: Callable[[Replica], T]) -> T:
        def run() -> T:
            if not (replica := self._replica):
                raise UnreachableError("it is not open")
            for _ in range(_MOST_MOVES):
                try:
                    return work(replica)
                except MovedError as moved:
                    replica.index.doubt_file(moved.args[0])
                    replica.contents.scan()
            raise UnreachableError("its files keep changing while they are read")

        return await self._in_thread(run)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        """Not a pool's thread, for which the daemon's exit would wait."""
        await self._turn.acquire()
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(self._with_our_errors(work))
            except BaseException as error:  # a boundary: it is raised in the caller
                outcome.set_exception(error)

        def release(done: asyncio.Future[T]) -> None:
            self._turn.release()
            done.exception()  # which counts as seen, though its caller may have left

        answer = asyncio.wrap_future(outcome)
        answer.add_done_callback(release)
        threading.Thread(target=run, name="folder", daemon=True).start()
        return await asyncio.shield(answer)

    def _with_our_errors(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except OSError as error:
            raise UnreachableError(f"{error.filename or self._path}: {error.strerror}") from None
        except database.DAMAGED:
            self._discard_index()
            raise UnreachableError("its index was damaged, and is being made again") from None
