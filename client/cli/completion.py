"""Shell completion, by argcomplete. Its scripts ask our own parser, so they never go stale."""

import argparse
import os
from collections.abc import Iterable
from typing import Any

import argcomplete

from claude_hooks.client.cli import ctl
from claude_hooks.client.parser import build
from claude_hooks.client.setup import options

_PROGRAMS = ("claude-hooks", "claude-hooks-models", "claude-hooks-daemon-ctl")


def script(shell: str) -> str:
    return argcomplete.shellcode(_PROGRAMS, shell=shell, argcomplete_script="claude-hooks")


def answer(catalogue: dict[str, Any]) -> None:
    """Gives the script its candidates, and ends the process."""
    keys = catalogue["keys"]
    switches = [key.split(".")[-2] for key in keys if key.endswith(".enabled")]

    def values(
        prefix: str, action: argparse.Action, parser: argparse.ArgumentParser, **_: Any
    ) -> Iterable[str]:
        command = parser.prog.removeprefix("claude-hooks ")
        if command in ("config get", "config set") and action.dest == "key":
            return list(keys)
        if command in ("enable", "disable"):
            return switches
        return argcomplete.FilesCompleter()(prefix)

    argcomplete.autocomplete(
        _parser_for(os.environ.get("COMP_LINE", ""), catalogue),
        always_complete_options=False,
        default_completer=values,  # type: ignore[arg-type]
    )


def _parser_for(line: str, catalogue: dict[str, Any]) -> argparse.ArgumentParser:
    program, _, rest = line.lstrip().partition(" ")
    if program.endswith("-ctl"):
        return ctl.build_parser()
    if rest.lstrip().startswith("install "):
        return options.build_parser("install")
    root = build(catalogue)
    return root.parse_args(["models"])._parser if program.endswith("-models") else root
