"""Listing a folder's notes without reading them. Blocks."""

import os
from contextlib import suppress

from msgspec import Struct

from claude_hooks.client.common import optout
from claude_hooks.client.common.files import file_stamp
from claude_hooks.daemon.memory.sources.markdown import SUFFIXES

_SKIPPED = ("node_modules", "__pycache__")
_DRAWING = ".excalidraw.md"


class Listing(Struct):
    stamps: dict[str, str] = {}  # of notes, by path
    folders: list[str] = []  # all that could be looked into


def scan(root: str, marker: str) -> Listing:
    """Raises OSError if `root` cannot be listed. Links to folders are not followed."""
    os.scandir(root).close()
    listing = Listing()
    waiting = [root] if optout.allows(optout.kept_in(root, marker), "memory") else []
    while waiting:
        folder = waiting.pop()
        if os.access(folder, os.R_OK):
            listing.folders.append(folder)
        for entry in _entries(folder, marker):
            with suppress(OSError):  # it has just gone
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                elif _is_note(entry) and (stamp := file_stamp(entry.path)):
                    listing.stamps[entry.path] = str(stamp)
    return listing


def _is_note(entry: os.DirEntry[str]) -> bool:
    return entry.name.lower().endswith(SUFFIXES) and entry.is_file()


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
