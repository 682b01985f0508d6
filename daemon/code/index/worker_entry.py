"""In the worker process: update a graph, then put a question to it."""

import shutil
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import apsw

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.code.index import indexing
from claude_hooks.daemon.code.index.store import database_in, opened

ROOT_FILE = "root"  # names the work tree, and is touched at each use

_locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)


def answer(
    root: str, folder: Path, paths: list[str], question: Callable[..., Any], arguments: Any
) -> Any:
    def attempt() -> Any:
        if not database_in(folder).exists():
            shutil.rmtree(folder, ignore_errors=True)  # it may hold an earlier format
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ROOT_FILE).write_text(root, "utf-8")
        with opened(folder, create=True) as store:
            store.set_note("read", indexing.update(Path(root), store, sorted(paths)))
            return question(store, *arguments)

    with _locks[folder]:
        try:
            return attempt()
        except (apsw.CorruptError, apsw.NotADBError):
            shutil.rmtree(folder)
            return attempt()
        except (apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
            raise UserError(f"the graph cannot be written in {folder}: {error}") from None
