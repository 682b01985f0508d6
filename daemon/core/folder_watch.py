"""Waiting until something changes in some folders, by the system's own notifications."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

from claude_hooks.client.common.backoff import pause_after
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.hosts.decoding import storable

_STEP_MS = 200  # how long a burst may pause, and how long the thread takes to stop
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 3600
# inotify takes one folder at a time anyway, and watchfiles would walk node_modules and every link
# while it holds the GIL. The other systems watch a whole tree as cheaply as one folder.
_BY_TREE = sys.platform != "linux"


class FolderWatch:
    """Its owner goes round: look at the folders, `follow` them, `wait`. It must be closed."""

    def __init__(self, matters: Callable[[str], bool] = lambda _: True) -> None:
        """`matters` is asked about each changed file's path, in another thread."""
        self._matters = matters
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._folders: frozenset[str] = frozenset()
        self._ended = threading.Event()
        self._failures = 0  # in a row

    def follow(self, folders: Iterable[str]) -> None:
        """Only what lies directly in one of them counts, so name each folder of a tree."""
        wanted = frozenset(one for one in folders if storable(one) == one)  # it takes only UTF-8
        if wanted != self._folders or self._ended.is_set():
            self.close()
            self._folders, self._ended = wanted, threading.Event()
            if wanted:
                # No daemon thread: one that is in native code at exit aborts the interpreter.
                threading.Thread(target=self._run, args=(wanted, self._ended), daemon=False).start()

    async def wait(self, seconds: float) -> None:
        """For a change, but no longer than that, since a network drive tells of none."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), seconds)
        self._changed.clear()

    def wake(self) -> None:
        self._changed.set()

    def close(self) -> None:
        self._ended.set()

    def _run(self, folders: frozenset[str], ended: threading.Event) -> None:
        try:
            self._watch(folders, ended)
        except Exception as error:  # a boundary: such as the system's limit on watches
            log.warning("%s cannot be watched, so changes are seen late: %s", min(folders), error)
            ended.set()
            self._failures += 1
            self._wake_after(pause_after(self._failures, _FIRST_PAUSE, _LONGEST_PAUSE))

    def _watch(self, folders: frozenset[str], ended: threading.Event) -> None:
        import watchfiles

        tops = [one for one in folders if os.path.dirname(one) not in folders]
        rounds = watchfiles.watch(
            *(tops if _BY_TREE else folders),
            recursive=_BY_TREE,
            watch_filter=None,
            step=_STEP_MS,
            rust_timeout=1000,
            yield_on_timeout=True,
            stop_event=ended,
            force_polling=False,  # under WSL it would list everything three times a second
        )
        for number, changes in enumerate(rounds):
            self._failures = 0
            if any(kind == watchfiles.Change.deleted and path in folders for kind, path in changes):
                ended.set()  # a new folder of that name will need a new watch
            # The first round covers what changed between the owner's look and the watch's start.
            if number == 0 or any(self._counts(path, folders) for _, path in changes):
                self._wake_after(0)

    def _counts(self, path: str, folders: frozenset[str]) -> bool:
        if path in folders:
            return True
        return os.path.dirname(path) in folders and (self._matters(path) or os.path.isdir(path))

    def _wake_after(self, seconds: float) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._loop.call_later, seconds, self.wake)
