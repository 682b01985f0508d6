"""Building the command line from the catalogue that the daemon's features declare."""

import argparse
import difflib
import getpass
import json
import sys
import textwrap
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NoReturn

from claude_hooks.client.common.errors import UserError


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"not JSON ({error})") from None


_TYPES = {"text": str, "integer": int, "number": float, "json": _json}
_MOST_HINTS = 2
_NO_SECRET_AS_ARGUMENT = (
    "an argument was not understood. The secret is never one: type it at the prompt or pipe it in,"
    " and take it out of your shell's history"
)
_OTHER_WORDS = {
    **dict.fromkeys(("find", "recall", "query", "grep"), "search"),
    **dict.fromkeys(("remember", "store", "save"), "add"),
    **dict.fromkeys(("delete", "remove", "rm", "erase"), "forget"),
    **dict.fromkeys(("history", "log"), "timeline"),
    **{"ls": "list", "get": "show", "redact": "mask"},
}


class Parser(argparse.ArgumentParser):
    verbs: Collection[str] = ()  # its subcommands
    commands: Sequence[dict[str, Any]] = ()  # all that there are
    reads_secret = False

    def error(self, message: str) -> NoReturn:
        if self.reads_secret and "are required" not in message:  # it would quote the argument
            message = _NO_SECRET_AS_ARGUMENT
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """For an unknown command argparse would list all the others, of which there are dozens."""
        word = next((one for one in args or () if one not in ("--json", "--help-all")), None)
        if self.verbs and word is not None and word not in self.verbs and word[:1] != "-":
            meant = " or ".join(self._meant_by(word))
            hint = f" (did you mean {meant}?)" if meant else ""
            self.error(f"there is no command {word}{hint}")
        return super().parse_known_args(args, namespace)

    def _meant_by(self, word: str) -> list[str]:
        """The same verb in another group, a command with that word as a choice, or a typo's."""
        group = self.prog.partition(" ")[2]
        if (usual := _OTHER_WORDS.get(word, word)) in self.verbs:
            return [usual]
        elsewhere = [
            f"`claude-hooks {usage}`"
            for command in sorted(self.commands, key=lambda one: group not in one["name"])
            for usage in _usages(command)
            if usage.rpartition(" ")[2] in (word, usual)
        ]
        return elsewhere[:_MOST_HINTS] or difflib.get_close_matches(word, self.verbs, 1, 0.7)


def _usages(command: dict[str, Any]) -> list[str]:
    positional = [one for one in command["parameters"] if one["positional"]]
    before = " ".join([command["name"], *(one["metavar"] for one in positional[:-1])])
    choices = positional[-1]["choices"] if positional else []
    return [command["name"], *(f"{before} {choice}" for choice in choices)]


class _Root(Parser):
    """Its help fits a screen of 24 lines."""

    everyday: Mapping[str, str] = MappingProxyType({})

    def format_help(self) -> str:
        if not self.everyday:
            return super().format_help()
        others = ", ".join(sorted(set(self.verbs) - self.everyday.keys()))
        lines = [f"usage: {self.prog} COMMAND [--json] [--help]", ""]
        lines += [f"  {verb:<11}{summary}" for verb, summary in self.everyday.items()]
        lines += ["", *textwrap.wrap(f"Also: {others}.", 79, break_on_hyphens=False), ""]
        return "\n".join(
            [*lines, "--help-all describes them all, and --version prints the version.\n"]
        )


def build(catalogue: dict[str, Any], words: Sequence[str] = ()) -> Parser:
    """`words` decide whether a verb such as `import` has its own arguments or its subcommands."""
    root = _Root(prog="claude-hooks", description="Memory and more for Claude Code.")
    root.add_argument("--help-all", action="store_true", help="describe every command")
    root.add_argument("--version", action="version", version=catalogue["version"])
    parsers: dict[str, Parser] = {"": root}
    verbs: dict[str, Any] = {}

    def parser_for(name: str, summary: str) -> Parser:
        if name not in parsers:
            group, _, verb = name.rpartition(" ")
            if group not in verbs:
                parent = parser_for(group, catalogue["groups"].get(group, ""))
                verbs[group] = parent.add_subparsers(metavar="COMMAND", parser_class=Parser)
            parsers[name] = verbs[group].add_parser(verb, help=summary, description=summary)
            parsers[name].set_defaults(_command=None, _parser=parsers[name])
        return parsers[name]

    root.set_defaults(_command=None, _parser=root, json=False)
    shown = [one for one in catalogue["commands"] if not one["hidden"]]
    # Making a parser for every command would take a third of a command's time.
    named = [one for one in shown if one["name"].split()[:1] == list(words[:1])]
    for command in _fitting(named or shown, words):
        parser = parser_for(command["name"], command["summary"])
        parser.set_defaults(_command=command)
        parser.epilog = command.get("epilog")
        for parameter in command["parameters"]:
            _add(parser, parameter)
        parser.add_argument(
            "--json", action="store_true", default=argparse.SUPPRESS, help="print JSON"
        )
    parser_for("install", "Wire Claude Code to this installation, or undo that.")
    parser_for("upgrade", "Install the newest version.")
    parser_for("uninstall", "Remove the hooks and the program; memories stay.")
    parser_for("mcp", "Serve the MCP tools on stdin and stdout.")
    summary = "Print a script for your shell's profile to load."
    parser_for("completion", summary).add_argument("shell", choices=("bash", "zsh", "fish"))
    for group, subparsers in verbs.items():
        parsers[group].verbs = list(subparsers.choices)
        parsers[group].commands = shown
    root.everyday = {} if "--help-all" in words else catalogue["everyday"]
    return root


def _fitting(commands: list[dict[str, Any]], words: Sequence[str]) -> list[dict[str, Any]]:
    """argparse cannot give one parser both a positional argument and subcommands."""
    for verb in [one for one in commands if any(p["positional"] for p in one["parameters"])]:
        below = [one for one in commands if one["name"].startswith(verb["name"] + " ")]
        names = [one["name"] for one in below]
        if below and (not words or " ".join(words[:2]) in names):
            kept: dict[str, Any] = verb | {"parameters": []}
        else:
            kept = verb | {"epilog": f"See also: {', '.join(names)}." if names else None}
            commands = [one for one in commands if one not in below]
        commands = [kept if one is verb else one for one in commands]
    return commands


def arguments_of(command: dict[str, Any], parsed: argparse.Namespace) -> dict[str, Any]:
    arguments = {}
    for parameter in command["parameters"]:
        name = parameter["name"]
        value = _read_secret() if parameter["type"] == "secret" else getattr(parsed, name)
        if parameter["words"]:
            value = " ".join(value) if value else None
        if value is not None:
            arguments[name] = value
    return arguments


def _add(parser: Parser, parameter: dict[str, Any]) -> None:
    name, kind = parameter["name"], parameter["type"]
    if kind == "secret":
        parser.reads_secret = True
        return
    options: dict[str, Any] = {"help": parameter["help"].replace("%", "%%")}
    if kind == "flag":
        options |= {"action": "store_true", "default": None}
    else:
        options |= {"type": _TYPES[kind], "metavar": parameter["metavar"]}
    if parameter["choices"] and not (parameter["many"] and parameter["positional"]):
        options["choices"] = parameter["choices"]
    if parameter["positional"]:
        counts = ("+", "*") if parameter["many"] or parameter["words"] else (None, "?")
        parser.add_argument(name, nargs=counts[not parameter["required"]], **options)
    else:
        if parameter["many"]:
            options["action"] = "append"
        parser.add_argument(parameter["flag"], dest=name, required=parameter["required"], **options)


def _read_secret() -> str:
    """Never an argument, which would reach the shell's history and the process list."""
    if sys.stdin and sys.stdin.isatty():
        value = getpass.getpass("Value (not shown): ")
    else:
        data = sys.stdin.buffer.read() if sys.stdin else b""
        try:
            value = data.decode(json.detect_encoding(data)).rstrip("\r\n")  # without a BOM
        except UnicodeDecodeError:
            raise UserError("the value is not UTF-8 text; type it at the prompt") from None
    if not value:
        raise UserError("no value was given; type it at the prompt or pipe it in")
    return value
