"""Which modules one family of languages has in a project, and in which files."""

import posixpath
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from claude_hooks.daemon.code.index.languages import language_of


class Layout:
    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self.root = root
        self.paths = set(paths)
        self.files: dict[str, list[str]] = defaultdict(list)  # by module; none for a bare folder
        for path in sorted(self.paths):
            self.files[language_of(path).module_of(path)].append(path)
        for module in list(self.files):
            while module and (module := module.rpartition("/")[0]) not in self.files:
                self.files[module] = []
        self._by_ending = sorted(self.files, key=_backwards)

    def existing(self, *parts: str) -> str | None:
        module = posixpath.normpath(posixpath.join(*parts))
        module = "" if module == "." else module
        return module if module in self.files else None

    def ending_with(self, tail: str, importer: str) -> list[str]:
        """The folders from which `tail` leads to a module, nearest to the importer first."""
        modules, ending = self._by_ending, _backwards(tail)
        at, folders = bisect_left(modules, ending, key=_backwards), []
        while at < len(modules) and f"/{modules[at]}".endswith(f"/{tail}"):
            folders.append(modules[at][: -len(tail)])
            at += 1
        return sorted(
            folders, key=lambda one: (-len(posixpath.commonprefix([one, importer])), len(one), one)
        )


def _backwards(module: str) -> str:
    """In this order, modules that end alike lie together."""
    return f"/{module}"[::-1]
