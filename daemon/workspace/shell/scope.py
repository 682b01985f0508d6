"""A shell's state as a reading of it goes along."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.workspace.shell.model import UNKNOWN, CommandContext, TooLargeError, Word
from claude_hooks.providers.lazy_regex import lazy_regex

MAX_DEPTH = 50
MOST_ALTERNATIVES = 64

_LONGEST_VALUE = 1 << 16  # or `a=$a$a`, repeated, would fill the memory
_PATH = lazy_regex(r"/|[A-Za-z]:[/\\]")
_REFERENCE = lazy_regex(r"\$\{?(?:env:)?(\w+)\}?|%(\w+)%", re.IGNORECASE)


class ShellState(Struct):
    context: CommandContext
    env: Mapping[str, str]
    variables: dict[str, list[Word]] = {}  # a loop's has several values
    depth: int = 0

    def inner(self, **changes: Any) -> "ShellState":
        """A subshell's: what changes in it is lost with it."""
        context = replace(self.context, **changes) if changes else self.context
        scope = ShellState(context, self.env, dict(self.variables), self.depth)
        scope.descend()
        return scope

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise TooLargeError(f"it is nested more than {MAX_DEPTH} deep")

    def change(self, **changes: Any) -> None:
        self.context = replace(self.context, **changes)

    def assign(self, name: str, values: list[Word]) -> None:
        fits = len(values) <= MOST_ALTERNATIVES and sum(map(len, values)) <= _LONGEST_VALUE
        self.variables[name] = values if fits else [Word(UNKNOWN)]

    def give_arguments(self, words: list[Word]) -> None:
        self.variables |= {str(at): [word] for at, word in enumerate(words[:9], 1)}
        self.assign("@", words or [Word(UNKNOWN)])

    def values(self, name: str) -> list[Word]:
        if name in self.variables:
            return self.variables[name]
        if name == "PWD":
            return [Word(self.context.cwd or UNKNOWN)]
        value = self.env.get(name, "")  # only a path, since any other value may be a secret
        return [Word(value if _PATH.match(value) else UNKNOWN)]

    @property
    def home(self) -> str:
        return self.values("HOME")[0]

    def expand_roughly(self, text: str) -> str:
        """Variables and a leading tilde, for the readers that have no grammar."""
        text = _REFERENCE.sub(lambda found: self._any_case(found[1] or found[2]), text)
        return self.home + text[1:] if text[:2] in ("~", "~/", "~\\") else text

    def _any_case(self, name: str) -> str:
        name = name.upper() if name not in self.variables else name
        return self.home if name == "USERPROFILE" else self.values(name)[0]
