"""The folders whose files a turn may have seen, and whether it ran `memory forget`. Blocks."""

import glob
import os
from collections.abc import Iterator
from itertools import islice

from claude_hooks.daemon.hosts.segment import Reach
from claude_hooks.daemon.workspace.shell import scripts
from claude_hooks.daemon.workspace.shell.model import (
    UNKNOWN,
    CommandContext,
    ShellCommand,
    TooLargeError,
)
from claude_hooks.daemon.workspace.shell.paths import resolved
from claude_hooks.daemon.workspace.shell.reading import Language
from claude_hooks.providers.lazy_regex import lazy_regex

_MOST_MATCHES = 1000
_MOST_FOLDERS_WALKED = 20_000
_LONGEST_PATH = 1000
_NOT_WALKED = frozenset({".git", "node_modules", ".venv", "__pycache__"})

_SHOWING_NO_CONTENT = frozenset({"echo", "printf", "du", "test", "[", "mkdir", "which", "stat"})
_SEARCHING = frozenset({"grep", "egrep", "fgrep", "rg", "ag"})
_LISTING = frozenset({"find", "fd", "xargs"})
_PRINTING = frozenset({"cat", "head", "tail", "sed", "awk", "less", "strings", "jq", "cut", "sort"})
_INTERPRETERS = ("python", "node", "ruby", "perl", "deno", "bun")
# Options whose value is prose, a pattern, or something to stay away from.
_NO_PATH_FOLLOWS = (
    *("-m", "--message", "--title", "--body", "--regexp", "--grep", "-name", "-iname"),
    *("--exclude", "--exclude-dir", "--ignore"),
)
_SEARCH_OPTIONS_WITH_VALUE = "-A -B -C -m -e -f -g -t --include --exclude --exclude-dir"

_WORD = lazy_regex(r"""[^\s'"`(),;=<>|&]+""")
_STRING_LITERAL = lazy_regex(r"""'([^'\n]{1,300})'|"([^"\n]{1,300})\"""")
_READ_FROM = lazy_regex(r"""(?<!<)<[ \t]*("[^"\n]+"|'[^'\n]+'|[^\s<>()|&;]+)""")
_FORGETTING_TOOL = lazy_regex(r"mcp__.*claude[-_]hooks.*__memory_forget")


class Looks:
    def __init__(self, reach: Reach, marker: str) -> None:
        self.folders = set(reach.folders)
        self.forgets = any(map(_FORGETTING_TOOL.fullmatch, reach.tools))
        self._paths = set(reach.paths)
        self._marker = marker
        for tool, text, cwd in dict.fromkeys(reach.commands):
            self._add_command_line(text, "powershell" if tool == "PowerShell" else "bash", cwd)
        for path, cwd in self._paths:
            self.folders.update(_folders_of(path, cwd))
        self.folders.discard("")

    def _add_command_line(self, text: str, language: Language, cwd: str) -> None:
        self._paths.update((word.strip("\"'"), cwd) for word in _READ_FROM.findall(text))
        try:
            commands = scripts.read(text, language, CommandContext(cwd or None), {}).commands
        except TooLargeError:
            self._paths.update((word, cwd) for word in _WORD.findall(text))
            return
        for command in commands:
            self.forgets = self.forgets or _forgets(command)
            folder = command.context.cwd or cwd
            self.folders.add(folder)
            self._paths.update((word, folder) for word in _paths_in(command))
            for root in _trees_printed_by(command):
                if top := resolved(root, folder or None):
                    self.folders.update(self._marked_below(top, _avoided_by(command)))

    def _marked_below(self, top: str, avoided: set[str]) -> Iterator[str]:
        for folder, inner, files in islice(os.walk(top), _MOST_FOLDERS_WALKED):
            inner[:] = [name for name in inner if name not in _NOT_WALKED and name not in avoided]
            if self._marker in files:
                yield folder


def _forgets(command: ShellCommand) -> bool:
    """A mere preview can stay, since the erasure that follows it finds its words."""
    words = command.code.split()
    runs_it = any(
        os.path.basename(word).removesuffix(".exe") == "claude-hooks"
        and words[at + 1 : at + 3] == ["memory", "forget"]
        for at, word in enumerate(words)
    )
    selects = command.has("--query", "--session", "--project", "--global", "--all")
    return runs_it and not command.has("-h", "--help") and (command.has("--yes") or not selects)


def _paths_in(command: ShellCommand) -> Iterator[str]:
    """Any argument may be one, and so may any word of a script that it is given."""
    yield from command.outputs
    if command.program in _SHOWING_NO_CONTENT or (command.program == "ls" and command.has("-d")):
        return
    if command.program in _SEARCHING:
        yield from _searched_by(command)
        return
    own, avoided = command.arguments[: command.own_words], _avoided_by(command)
    for before, word in zip(["", *own], own, strict=False):
        is_no_path = before in _NO_PATH_FOLLOWS or word.partition("=")[0] in _NO_PATH_FOLLOWS
        if not is_no_path and not word.startswith(("!", ":!")) and _name_in(word) not in avoided:
            yield word
            if command.program == "git":  # as in HEAD:docs/plan.md
                yield word.partition(":")[2]
            yield from _paths_in_script(word, command)
    yield from _paths_in_script(command.stdin.text or "", command)


def _paths_in_script(text: str, command: ShellCommand) -> Iterator[str]:
    yield from (word for word in _WORD.findall(text) if "/" in word)
    if command.program.startswith(_INTERPRETERS):
        yield from (single or double for single, double in _STRING_LITERAL.findall(text))


def _searched_by(search: ShellCommand) -> list[str]:
    operands = search.operands(_SEARCH_OPTIONS_WITH_VALUE)
    return [*(operands if search.has("-e", "-f", "--regexp") else operands[1:])]


def _trees_printed_by(command: ShellCommand) -> list[str]:
    """Where it prints lines of any file, and not that file's name, so its output tells nothing."""
    if command.program in _SEARCHING:
        is_ripgrep = command.program == "rg"
        is_recursive = is_ripgrep or command.has("-r", "-R", "--recursive")
        is_nameless = command.has("-I" if is_ripgrep else "-h", "--no-filename")
        return (_searched_by(command) or ["."]) if is_recursive and is_nameless else []
    if command.program not in _LISTING or _PRINTING.isdisjoint(command.arguments):
        return []
    finders = [one for one in (command, *command.stdin.sources) if one.program == "find"]
    starts: list[str] = [
        word for one in finders for word in one.arguments[:1] if not word.startswith("-")
    ]
    return starts or ["."]


def _avoided_by(command: ShellCommand) -> set[str]:
    """The names of folders that it, or what feeds it, is told to stay out of."""
    names: set[str] = set()
    for one in (command, *command.stdin.sources):
        words = ["", "", *one.arguments, ""]
        names.update(one.values("--exclude-dir", "--exclude"))
        for at, word in enumerate(words[2:-1], 2):
            if words[at + 1] == "-prune" or words[at - 2] in ("-not", "!"):
                names.add(word)
    return set(map(_name_in, names))


def _name_in(pattern: str) -> str:
    return os.path.basename(pattern.rstrip("/*"))


def _folders_of(path: str, cwd: str) -> Iterator[str]:
    """A bare word that names nothing is taken for no path. A file that is gone still counts."""
    if not path or len(path) > _LONGEST_PATH or "\n" in path:
        return
    whole = resolved(os.path.expanduser(path) if UNKNOWN not in path else path, cwd or None)
    if whole is None:
        return
    has_pattern = glob.has_magic(whole) and not os.path.lexists(whole)
    for match in islice(glob.iglob(whole), _MOST_MATCHES) if has_pattern else ():
        yield _folder_of(match)
    if os.path.dirname(path) or os.path.lexists(whole):
        yield _folder_of(whole)


def _folder_of(path: str) -> str:
    real = os.path.realpath(path)  # a link may lead into such a folder
    return real if os.path.isdir(real) else os.path.dirname(real)
