"""Whether an error has been met before. Those of one type read alike, so meaning is no guide."""

import re

from claude_hooks.daemon.hosts.calls import unlaunched
from claude_hooks.daemon.memory.continuity.commands import parts_of
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.terms import terms

_SAME_WORDS, _SOME_WORDS = 0.75, 0.4
_FEWEST_TERMS = 3

# What tells two errors of one type apart: a quoted name, a test's name, or a code such as TS2345.
_SIGNATURE = lazy_regex(
    r"""(?<!\w)['"`‘](?:[^\s'"`’]*/)?([^\s'"`’/]{2,60})['"`’]"""
    r"|(?:(?<=\.py)(?:::\w+)*::|^(?:--- )?FAIL: )(\w+)|^[●✕×] (.{1,80}?)(?: \(?\d+ ?ms\)?)?$"
    r"|\b([A-Z]{1,5}\d{3,5}|E[A-Z]{4,})\b"
)
_INCIDENTAL = lazy_regex(r"(?<!\S)\S*/|\b(?:0x)?[0-9a-f]*\d[0-9a-f]*\b")  # folders and numbers
# Printed whatever the cause: by a script's runner, a test's framework or the shell's start-up.
_BESIDE_THE_POINT = lazy_regex(
    r"(?:\S+: )?(?:\$|\(pass\)|✓) |.*\b(?:exited (?:with code|\()|(?:task|run) failed|Warning:"
    r"|expect\(received\)|shell-snapshots/)"
)
_LINTING = lazy_regex(r"lint\b|\b(?:ruff|mypy|pyright|tsc|type-?check|clippy|biome|prettier)\b")
_DIAGNOSTIC = lazy_regex(
    r"\.\w+(?::\d+:\d+|\(\d+,\d+\)|:\d+: error)|\berror\[E\d+\]|^[A-Z]+\d{3,4} |\blint/\w+/"
)


class Failure:
    def __init__(self, command: str, error: str) -> None:
        """`error` is as `error_lines` gives it."""
        lines = (line for line in error.split(" | ") if not _BESIDE_THE_POINT.match(line))
        self._lines = list(map(_Line, lines))
        self.parts = parts_of(command)
        self._programs = {unlaunched(part).partition(" ")[0] for part in self.parts}
        self.words = {word for line in self._lines for word in line.words}
        self.names = {name for line in self._lines for name in line.names}
        # A compiler's or a linter's, which says itself what to change.
        self.is_diagnostic = bool(_DIAGNOSTIC.search(error) or _LINTING.search(command))
        self.only_looked = bool(command) and not self._programs
        self.says_enough = len(self.words) + len(self.names) >= _FEWEST_TERMS

    def is_like(self, earlier: "Failure") -> bool:
        """With no name to go by, the same program must have said it."""
        shared = len(self.words & earlier.words)
        by_same_program = not self._programs or not self._programs.isdisjoint(earlier._programs)
        return (
            self.says_enough
            and shared >= _SAME_WORDS * max(len(self.words), len(earlier.words))
            and self.names == earlier.names
            and (bool(self.names) or by_same_program)
        )

    def is_in(self, note: str) -> bool:
        words = set(terms(note))
        return any(line.is_in(note, words) for line in self._lines)


class _Line:
    def __init__(self, line: str) -> None:
        found = [groups for groups in _SIGNATURE.findall(line) if groups[-1] != "ERROR"]
        self.names = {"".join(groups).casefold() for groups in found}
        self.words = set(terms(_INCIDENTAL.sub(" ", line)))
        self._share = _SOME_WORDS if found else _SAME_WORDS
        if any(groups[-1].isalpha() for groups in found):
            self._share = 0  # as EADDRINUSE says it all

    def is_in(self, text: str, words: set[str]) -> bool:
        """The more there is to go by, the fewer of its other words must be there."""
        return (
            len(self.words) + len(self.names) >= _FEWEST_TERMS
            and len(self.words & words) >= self._share * len(self.words)
            and all(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", text) for name in self.names)
        )
