"""Folders that a command line moves, so that deleting one under its new name is still seen."""

import os
from collections.abc import Iterator
from pathlib import PurePath

from msgspec.structs import replace

from claude_hooks.daemon.guards.safety_scan.targets import Target
from claude_hooks.daemon.workspace.shell.model import ShellCommand
from claude_hooks.daemon.workspace.shell.paths import resolved

_MOST_MOVES = 100


class Moves:
    def __init__(self) -> None:
        self._origins: dict[PurePath, str] = {}  # where each is now, by where it will be

    def note(self, command: ShellCommand) -> None:
        words = command.operands("-t --target-directory -S --suffix")
        if command.program == "git" and words[:1] == ["mv"]:
            words = words[1:]
        elif command.program not in ("mv", "move-item"):
            return
        into = command.values("-t", "--target-directory")
        paths = [resolved(word, command.context.cwd) for word in [*words, *into][:_MOST_MOVES]]
        if command.context.place != "here" or len(paths) < 2 or not (end := paths[-1]):
            return
        is_folder = bool(into) or len(paths) > 2 or words[-1].endswith("/") or os.path.isdir(end)
        for source in filter(None, paths[:-1]):
            origin = self._origins.pop(PurePath(source), source)
            if os.path.isdir(origin) and len(self._origins) < _MOST_MOVES:
                new = PurePath(end, os.path.basename(source)) if is_folder else PurePath(end)
                self._origins[new] = origin

    def before(self, target: Target) -> Iterator[Target]:
        """The target, at each place from which it or a part of it has been moved."""
        if target.harm == "tree" and (given := resolved(target.path, target.cwd)):
            for new, origin in self._origins.items():
                if new.is_relative_to(given) or new.match(given):
                    yield replace(target, path=origin)
                elif PurePath(given).is_relative_to(new):
                    yield replace(target, path=str(origin / PurePath(given).relative_to(new)))
