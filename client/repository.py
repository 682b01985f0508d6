"""Finding a folder's git repository without running git."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Repository:
    top: Path  # of this work tree
    common: Path  # the git folder that all its worktrees share


def find_repository(folder: str) -> Repository | None:
    """Reads the file system only, since this is on every prompt's path."""
    for top in (Path(folder), *Path(folder).parents):
        marker = top / ".git"
        try:
            if marker.is_file():
                marker = top / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
            if not (marker / "HEAD").exists():
                continue
            if (pointer := marker / "commondir").exists():
                marker = (marker / os.fsdecode(pointer.read_bytes()).strip()).resolve()
        except (OSError, ValueError):
            continue
        return Repository(top, marker)
    return None
