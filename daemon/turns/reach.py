"""The folders that a turn looked into, and whether it ran `memory forget`. Blocks."""

import glob
import os
from collections.abc import Iterator
from itertools import islice

from claude_hooks.daemon.claude.segment import Reach
from claude_hooks.daemon.workspace.shell import scripts
from claude_hooks.daemon.workspace.shell.model import UNKNOWN, Command, Setting, TooLargeError
from claude_hooks.daemon.workspace.shell.paths import resolved
from claude_hooks.daemon.workspace.shell.reading import Language
from claude_hooks.providers.lazy_regex import lazy_regex

_MOST_MATCHES = 1000
_LONGEST_PATH = 1000
_EXCLUDING = ("--exclude", "--exclude-dir", "--ignore", "-not")
_PATH_IN_TEXT = lazy_regex(r"""[^\s'"`(),;=<>|&]+""")
_READ_FROM = lazy_regex(r"""(?<!<)<[ \t]*("[^"\n]+"|'[^'\n]+'|[^\s<>()|&;]+)""")
_FORGETTING_TOOL = lazy_regex(r"mcp__.*claude[-_]hooks.*__memory_forget")


class Looks:
    def __init__(self, reach: Reach) -> None:
        self.folders = set(reach.folders)
        self.forgets = any(map(_FORGETTING_TOOL.fullmatch, reach.tools))
        paths = set(reach.paths)
        for tool, text, cwd in dict.fromkeys(reach.commands):
            paths.update((word.strip("\"'"), cwd) for word in _READ_FROM.findall(text))
            try:
                language: Language = "bash" if tool == "Bash" else "powershell"
                commands = scripts.read(text, language, Setting(cwd or None), {}).commands
            except TooLargeError:
                paths.update((word, cwd) for word in _PATH_IN_TEXT.findall(text))
                continue
            for command in commands:
                self.forgets = self.forgets or _forgets(command)
                folder = command.setting.cwd or cwd
                self.folders.add(folder)
                paths.update((word, folder) for word in _paths_in(command))
        for path, cwd in paths:
            self.folders.update(_folders_of(path, cwd))
        self.folders.discard("")


def _forgets(command: Command) -> bool:
    words = command.code.split()
    return any(
        os.path.basename(word).removesuffix(".exe") == "claude-hooks"
        and words[at + 1 : at + 3] == ["memory", "forget"]
        for at, word in enumerate(words)
    ) and not command.has("-h", "--help")


def _paths_in(command: Command) -> Iterator[str]:
    """Any argument may be one, and so may any word of a script that it is given."""
    for before, word in zip(["", *command.arguments], command.arguments, strict=False):
        if before not in _EXCLUDING and not word.startswith((*_EXCLUDING, "!", ":!")):
            yield word
            yield from (one for one in _PATH_IN_TEXT.findall(word) if "/" in one)
    yield from command.outputs
    yield from (one for one in _PATH_IN_TEXT.findall(command.stdin.text or "") if "/" in one)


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
