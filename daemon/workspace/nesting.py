"""Which repository counts, where they lie within each other or above a session's folder."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from claude_hooks.client.common.repository import Repository, find_repository


def holds_home(repository: Repository) -> bool:
    """As one for dotfiles does. What lies in it is then no one project."""
    return repository.top in _home_and_above()


def is_home(folder: str) -> bool:
    """Or a folder above it."""
    return Path(folder) in _home_and_above()


def repository_of(folder: str) -> Repository | None:
    """As `find_repository`, but one that holds the home folder counts at its top only."""
    found = find_repository(folder)
    if found and holds_home(found) and str(found.top) != folder:
        return None
    return found


def session_repository(cwd: str, start_folder: str) -> Repository | None:
    here = repository_of(cwd)
    if cwd == start_folder or (here and not holds_home(here) and here.own == here.top / ".git"):
        return here
    start = repository_of(start_folder)
    if here is None or holds_home(here) or (start and _is_submodule(here, start)):
        return start
    return here


def folder_of_work(cwd: str, start_folder: str, edited: Sequence[str], read: Sequence[str]) -> str:
    """Where a turn counts as having run. Blocks.

    Only files within the session's own folder count, so that what was said in one client's
    repository is never filed under another's.
    """
    start = repository_of(start_folder)
    top = str(start.top) if start else start_folder
    here = session_repository(cwd, start_folder)

    def counted_folders(files: Sequence[str]) -> list[str]:
        folders = sorted({os.path.dirname(real_path(path)) for path in files})
        return [
            folder
            for folder in folders
            if (Path(folder).is_relative_to(top) and not _is_hidden_in_home(folder, top))
            or (here and here != start and Path(folder).is_relative_to(here.top))
        ]

    # Within a repository, to read a clone that lies in it is to consult a dependency.
    folders = counted_folders(edited) or ([] if start else counted_folders(read))
    repositories = (session_repository(folder, start_folder) for folder in folders)
    # Loose files beside the repositories, or in a home folder, are no repository's work.
    worked_in = {one.common: one for one in repositories if one and not holds_home(one)}
    if len(worked_in) > 1:
        return start_folder
    return str(next(iter(worked_in.values())).top) if worked_in else cwd


def real_path(path: str) -> str:
    return os.path.realpath(path.replace("\0", ""))


def _is_submodule(inner: Repository, outer: Repository) -> bool:
    """Several clients' repositories can share one, so it does not take their sessions' turns."""
    return inner.common != outer.common and inner.common.resolve().is_relative_to(
        outer.common.resolve()
    )


def _is_hidden_in_home(folder: str, top: str) -> bool:
    """For a session in the home folder, ~/.claude and its plugins' repositories are not work."""
    home = _home_and_above()[0]
    if not is_home(top) or not Path(folder).is_relative_to(home):
        return False
    return Path(folder).relative_to(home).as_posix().startswith(".")


@cache
def _home_and_above() -> tuple[Path, ...]:
    home = Path.home().resolve()
    return (home, *home.parents)
