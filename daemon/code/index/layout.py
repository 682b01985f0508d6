"""Which modules one family of languages has in a project, and in which files."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from claude_hooks.daemon.code.index.languages import language_of


class Layout:
    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self.root = root
        self.paths = set(paths)
        self.files: dict[str, list[str]] = defaultdict(list)  # by module; none for a bare folder
        self._by_last_name: dict[str, list[str]] = defaultdict(list)
        for path in sorted(self.paths):
            self.files[language_of(path).module_of(path)].append(path)
        for module in list(self.files):
            while module and (module := module.rpartition("/")[0]) not in self.files:
                self.files[module] = []
        for module in self.files:
            self._by_last_name[module.rpartition("/")[2]].append(module)

    def existing(self, *parts: str) -> str | None:
        module = posixpath.normpath(posixpath.join(*parts))
        module = "" if module == "." else module
        return module if module in self.files else None

    def ending_with(self, tail: str, importer: str) -> list[str]:
        """The folders from which `tail` leads to a module, nearest to the importer first."""
        modules = self._by_last_name.get(tail.rpartition("/")[2], ())
        folders = [one[: -len(tail)] for one in modules if f"/{one}".endswith(f"/{tail}")]
        return sorted(
            folders, key=lambda one: (-len(posixpath.commonprefix([one, importer])), len(one), one)
        )
