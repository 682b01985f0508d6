"""Where a path lies: in the project, in scratch space, or somewhere that matters."""

import os
from functools import cached_property
from pathlib import Path

from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.providers.lazy_regex import lazy_regex

_GLOB = lazy_regex(r"[*?\[]")
_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
_NEVER_WRITTEN_BY_HAND = lazy_regex(
    r"node_modules|__pycache__|\.(?:\w+_cache|tox|nox|venv|next|nuxt|turbo|gradle|terraform|cache"
    r"|parcel-cache|svelte-kit|hypothesis|DS_Store|coverage)|venv|htmlcov|.*\.(?:egg-info|py[co]|o|class)"
)
_USUALLY_BUILT = lazy_regex(r"build|_build|dist|target|out|obj|coverage|tmp|\.tmp|.*\.(?:log|tmp)")


def is_generated(path: Path) -> bool:
    return any(map(_NEVER_WRITTEN_BY_HAND.fullmatch, path.parts))


def is_usually_built(path: Path) -> bool:
    return is_generated(path) or any(map(_USUALLY_BUILT.fullmatch, path.parts))


def is_glob(path: str) -> bool:
    return _GLOB.search(path) is not None


def real(path: str, *, follow: bool) -> Path:
    """Deleting a link does not reach what it points to, unless its name ends in a slash."""
    folder, name = os.path.split(path)
    return Path(os.path.realpath(path)) if follow else Path(os.path.realpath(folder), name)


class Places:
    def __init__(self, call: Call[Event]) -> None:
        self._call = call

    @cached_property
    def home(self) -> Path:
        env = self._call.env
        return Path(os.path.realpath(env.get("HOME") or env.get("USERPROFILE") or Path.home()))

    @cached_property
    def _projects(self) -> list[Path]:
        """A session that was started in the home folder or above it has none."""
        start, here = find_repository(self._call.start_folder), find_repository(self._call.cwd)
        tops = [one.top for one in (here, start) if one and not self.home.is_relative_to(one.top)]
        folder = Path(self._call.start_folder)
        return tops + ([folder] if not self.home.is_relative_to(folder) else [])

    def project_of(self, path: Path) -> Path | None:
        return next((top for top in self._projects if path.is_relative_to(top)), None)

    def is_scratch(self, path: Path) -> bool:
        """Inside a temporary folder, and no neighbour of a home or project that is there too."""
        named = filter(None, map(self._call.env.get, ("TMPDIR", "TEMP", "TMP")))
        for folder in (Path(os.path.realpath(one)) for one in (*named, *_TEMPORARY)):
            if path.is_relative_to(folder) and path != folder:
                top = folder / path.relative_to(folder).parts[0]
                ours = (self.home, *self._projects)
                if top.name != "*" and not any(one.is_relative_to(top) for one in ours):
                    return True
        return False
