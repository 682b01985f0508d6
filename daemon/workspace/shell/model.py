"""A command line as the commands that it would run."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct

from claude_hooks.providers.lazy_regex import lazy_regex

LONGEST_TEXT = 2 << 20  # past this, a word or an output counts as unknown
UNKNOWN = "\0"  # stands in a word for what only running it could tell

Place = Literal["here", "host", "container", "new container"]

_TAKING_TEXT = frozenset(
    {"echo", "printf", "grep", "egrep", "rg", "ag", "man", "which", "write-host"}
)
_CLUSTER = lazy_regex(r"-[A-Za-z0-9]+")


class TooLargeError(Exception):
    """The command is past a limit, which the message names."""


class Word(str):
    """After expansion. `origins` are the commands whose output is in it."""

    origins: tuple["ShellCommand", ...] = ()

    @classmethod
    def of(cls, text: str, origins: Iterable["ShellCommand"]) -> "Word":
        word = cls(text)
        word.origins = tuple(origins)
        return word


class PipedText(NamedTuple):
    """What flows through a pipe: its text where that is known, and the commands that made it."""

    text: str | None = None
    sources: tuple["ShellCommand", ...] = ()


class Loop(Struct, eq=False):
    """A `while` or an `until`."""

    text: str
    condition: str
    is_until: bool
    commands: list["ShellCommand"] = []
    tests: list[list["ShellCommand"]] = []  # each can decide whether it ends


class CommandContext(Struct, frozen=True):
    cwd: str | None  # None once it cannot be told
    place: Place = "here"
    shell_text: str = ""  # the command line of the shell that waits for it there, if one does
    background: bool = False
    timed: bool = False  # it runs under `timeout`
    loop: Loop | None = None
    former_cwd: str | None = None  # where it still is, if an unchecked `cd` has failed


class ShellCommand(Struct, eq=False, dict=True):
    """A wrapper such as `sudo` is one command, and what it runs is another."""

    program: str  # in lower case, without a folder or .exe
    arguments: list[Word]
    context: CommandContext
    stdin: PipedText
    outputs: list[Word] = []  # the files that it is redirected into
    replaces_outputs: bool = True  # rather than adding to them
    written: str = ""  # what goes into them, where that is known
    executes: tuple["ShellCommand", ...] = ()  # those whose output it runs as code
    own_words: int | None = None  # how many arguments come before the command that it runs

    @cached_property
    def text(self) -> str:
        return " ".join([self.program, *self.arguments]).replace(UNKNOWN, "…")

    @cached_property
    def code(self) -> str:
        """Its text for users' patterns, without the arguments that are prose or a search."""
        searches = self.program in _TAKING_TEXT or self.arguments[:1] in (["grep"], ["log"])
        words = self.arguments[: 0 if searches else self.own_words]
        prose = self.values("-m", "--message", "--body", "--title")
        words = [word for word in words if " " not in word or word not in prose]
        redirections = [f"> {word}" for word in self.outputs]
        return " ".join([self.program, *words, *redirections]).replace(UNKNOWN, "…")

    @property
    def changed_files(self) -> list[Word]:
        """As far as redirections and the commonest programs tell."""
        edits = self.program in ("sed", "perl") and any(flag[:2] == "-i" for flag in self.flags)
        if edits or self.program in ("rm", "mv", "truncate", "remove-item"):
            return [*self.outputs, *self.operands()]
        return [*self.outputs, *(self.operands()[-1:] if self.program == "cp" else ())]

    @cached_property
    def flags(self) -> frozenset[str]:
        """`-rf` gives itself, `-r` and `-f`; `--a=b` gives itself and `--a`."""
        found: set[str] = set()
        for word in self.arguments:
            if word == "--":
                break
            name, _, value = word.partition("=")
            if name.startswith("-") and value not in ("false", "none"):
                found |= {word, name}
                found.update(f"-{letter}" for letter in word[1:] if _CLUSTER.fullmatch(word[:40]))
        return frozenset(found)

    def has(self, *flags: str) -> bool:
        return not self.flags.isdisjoint(flags)

    def operands(self, valued: str = "") -> list[Word]:
        """`valued` lists the options that take the next word."""
        found: list[Word] = []
        words, options = iter(self.arguments), valued.split()
        for word in words:
            if word == "--":
                found += words
            elif takes_value(word, options):
                next(words, None)
            elif not word.startswith("-") or word == "-":
                found.append(word)
        return found

    def values(self, *options: str) -> list[Word]:
        """Of `-c V`, `-xc V`, `--command V` and `--command=V`."""
        found = []
        for word, following in zip(self.arguments, [*self.arguments[1:], None], strict=False):
            name, equals, value = word.partition("=")
            if equals and name in options:
                found.append(Word.of(value, word.origins))
            elif following is not None and takes_value(word, options):
                found.append(following)
        return found


class Script(Struct):
    commands: list[ShellCommand] = []
    comments: list[str] = []
    parsed: bool = True  # if not, some commands were guessed from the text


def takes_value(word: str, options: Iterable[str]) -> bool:
    return word in options or (f"-{word[-1:]}" in options and bool(_CLUSTER.fullmatch(word)))
