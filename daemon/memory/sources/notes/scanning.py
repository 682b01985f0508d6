"""Listing a folder's notes without reading them. Blocks."""

import heapq
import os
from contextlib import suppress

from msgspec import Struct

from claude_hooks.client.common import optout
from claude_hooks.daemon.memory.sources.markdown import SUFFIXES

_SKIPPED = ("node_modules", "__pycache__")
_DRAWING = ".excalidraw.md"
_LIKELY = 40


class Listing(Struct):
    stamps: dict[str, str] = {}  # of notes, by path
    likely: dict[str, str] = {}  # of what was changed last

    def seems_current(self) -> bool:
        """People mostly edit what they edited last, and a new file changes its folder."""
        try:
            return all(_stamp(os.stat(path)) == stamp for path, stamp in self.likely.items())
        except OSError:
            return False


def scan(root: str, marker: str) -> Listing:
    """Raises OSError if `root` cannot be listed. Links to folders are not followed."""
    os.scandir(root).close()
    listing, changed = Listing(), []
    waiting = [root] if optout.allows(optout.kept_in(root, marker), "memory") else []
    while waiting:
        folder = waiting.pop()
        with suppress(FileNotFoundError):
            status = os.stat(folder)
            changed.append((status.st_mtime, folder, _stamp(status)))
        for entry in _entries(folder, marker):
            with suppress(OSError):  # it has just gone
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                elif entry.name.lower().endswith(SUFFIXES) and entry.is_file():
                    status = entry.stat()
                    listing.stamps[entry.path] = stamp = _stamp(status)
                    changed.append((status.st_mtime, entry.path, stamp))
    listing.likely = {path: stamp for _, path, stamp in heapq.nlargest(_LIKELY, changed)}
    return listing


def _entries(folder: str, marker: str) -> list[os.DirEntry[str]]:
    try:
        entries = list(os.scandir(folder))
    except (FileNotFoundError, PermissionError):
        return []
    marked = any(entry.name == marker for entry in entries)
    if marked and not optout.allows(optout.kept_in(folder, marker), "memory"):
        return []
    return [
        entry
        for entry in entries
        if not (entry.name[0] == "." or entry.name in _SKIPPED or entry.name.endswith(_DRAWING))
    ]


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns + status.st_ctime_ns}:{status.st_size}"
