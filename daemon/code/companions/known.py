"""The companions, and what their folders in a project show."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Companion(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    mention: str
    index_file: str  # within its folder: the file that is written at each indexing

    def folder(self, root: str) -> Path:
        return Path(root, f".{self.name}")

    def indexed(self, root: str) -> float:
        """When; 0 if that cannot be told."""
        return modified(self.folder(root) / self.index_file)


COMPANIONS = (
    Companion("axon", ("analyze", "."), "its mcp__axon__* tools", "meta.json"),
    Companion(
        "gitnexus",
        ("analyze", "--force", "--skip-agents-md"),  # unforced, it looks only for a new commit
        "its mcp__gitnexus__* tools",
        "meta.json",
    ),
    Companion("claudemem", ("index", "--quiet"), "`claudemem search`", "index.db"),
)


def set_up_in(root: str) -> list[Companion]:
    """In a home, such a folder is the tool's own registry."""
    found = [one for one in COMPANIONS if os.path.isdir(f"{root}/.{one.name}")]
    return found if found and Path(root) != Path.home().resolve() else []


def modified(path: str | Path) -> float:
    with suppress(OSError):
        return os.lstat(path).st_mtime
    return 0
