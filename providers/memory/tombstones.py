"""Hashes of what was forgotten, so that nothing brings it back.

They have a file of their own, one in hexadecimal on each line, which outlives a damaged or
restored database.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from claude_hooks.providers.memory.records import content_hash


def text_mark(text: str, project: str = "") -> str:
    """Without a project, it holds in all."""
    return hash_mark(content_hash(text).hex(), project)


def hash_mark(text_hash: str, project: str = "") -> str:
    """The same, from the text's hash in hexadecimal."""
    return _mark("text", project, text_hash)


def source_mark(source: str) -> str:
    return _mark("source", source)


def origin_mark(session_or_prompt_id: str) -> str:
    """Bars whatever a transcript holds under this id, and so a fork's copy too."""
    return _mark("origin", session_or_prompt_id)


def _mark(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


class Tombstones:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._marks = set(path.read_text("ascii", "ignore").split()) if path.exists() else set()

    def __contains__(self, mark: str) -> bool:
        return mark in self._marks

    def __len__(self) -> int:
        return len(self._marks)

    def bars(self, text: str, project: str) -> bool:
        return bool(self._marks) and (text_mark(text) in self or text_mark(text, project) in self)

    def add(self, marks: Iterable[str]) -> None:
        """On disk when this returns."""
        if new := set(marks) - self._marks:
            self._write(self._path, "a", new)
            self._marks |= new

    def lift(self, marks: Iterable[str]) -> None:
        if lifted := self._marks.intersection(marks):
            temporary = self._path.with_suffix(".tmp")
            self._write(temporary, "w", self._marks - lifted)
            temporary.replace(self._path)
            self._marks -= lifted

    @staticmethod
    def _write(path: Path, mode: str, marks: set[str]) -> None:
        with path.open(mode, encoding="ascii") as file:
            # The newline comes first, so that a torn write cannot spoil the next mark.
            file.writelines(f"\n{mark}" for mark in sorted(marks))
            file.flush()
            os.fsync(file.fileno())
