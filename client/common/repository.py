"""Finding a folder's git repository without running git."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple


class Repository(NamedTuple):
    top: Path  # of this work tree
    common: Path  # the git folder that all its worktrees share
    own: Path  # the one with this work tree's HEAD and index

    @property
    def main_top(self) -> Path:
        """The same for all of its worktrees."""
        return self.common.parent if self.common.name == ".git" else self.top


def find_repository(folder: str) -> Repository | None:
    """Reads the file system only, since this is on every prompt's path."""
    top, child = os.path.normpath(folder.replace("\0", "")), "."
    while child:
        if os.access(os.path.join(top, ".git"), os.F_OK) and (found := _repository_at(top)):
            return found
        top, child = os.path.split(top)
    return None


def _repository_at(folder: str) -> Repository | None:
    usual = _usual(folder)
    top, marker = usual.top, usual.own
    if os.access(f"{marker}/HEAD", os.F_OK) and not os.access(f"{marker}/commondir", os.F_OK):
        return usual
    try:
        if os.path.isfile(marker):
            marker = top / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
        if os.access(f"{marker}/commondir", os.F_OK):
            common = os.fsdecode((marker / "commondir").read_bytes()).strip()
            return Repository(top, (marker / common).resolve(), marker)
        return Repository(top, marker, marker) if os.access(f"{marker}/HEAD", os.F_OK) else None
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=256)  # making the paths takes far longer than the file system's answers
def _usual(top: str) -> Repository:
    return Repository(Path(top), marker := Path(top, ".git"), marker)
