"""The installer's flags, shared by `install.py` and `claude-hooks install`."""

import argparse
import os
from pathlib import Path

from claude_hooks.client.common.hosts import LABELS
from claude_hooks.client.common.paths import HOME_VARIABLE
from claude_hooks.client.parser import Parser
from claude_hooks.client.service import MANAGERS

_FOLDER_VARIABLES = (
    "CODEX_HOME",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_HOOKS_HOME",
    "XDG_DATA_HOME",
    "XDG_CONFIG_HOME",
)
_FLAGS = {
    "--non-interactive": "ask nothing",
    "--dry-run": "print the plan and change nothing",
    "--uninstall": "remove the hooks and the program; memories stay",
    "--purge": "with --uninstall, delete memories and settings too",
    "--no-service": "install no system service (hooks start the daemon on demand)",
    "--probe": "start every registered MCP server, to know memory servers by their tools",
}


def _hosts(listed: str) -> list[str]:
    names = listed.lower().replace(",", " ").split()
    if not names or not LABELS.keys() >= set(names):
        raise argparse.ArgumentTypeError(f"give one or more of {','.join(LABELS)}")
    return list(dict.fromkeys(names))


def build_parser(prog: str) -> Parser:
    parser = Parser(prog=prog, description="Install claude-hooks for the current user.")
    for flag, summary in _FLAGS.items():
        parser.add_argument(flag, action="store_true", help=summary)
    parser.add_argument(
        "--portable",
        action=argparse.BooleanOptionalAction,
        help="write entries that work in any home; chosen if settings.json is a link or under git",
    )
    parser.add_argument("--groups", metavar="A,B", default="", help="sets of features to add")
    parser.add_argument(
        "--hosts",
        metavar="A,B",
        type=_hosts,
        default=[],
        help=f"the coding agents to wire, or with --uninstall to unwire: {', '.join(LABELS)}",
    )
    parser.add_argument("--obsidian", metavar="DIR", help="index this vault and let Claude read it")
    episodic = parser.add_mutually_exclusive_group()
    episodic.add_argument("--episodic-server", action="store_true", help="serve episodic search")
    episodic.add_argument("--episodic-client", metavar="URL", help="send sessions to that server")
    parser.add_argument("--proxy-url", metavar="URL", help="use the API proxy of another machine")
    parser.add_argument(
        "--service", choices=MANAGERS, help="use this manager, not the system's own"
    )
    parser.add_argument("--home", metavar="DIR", help="treat DIR as the home folder")
    parser.add_argument("--managed", action="store_true", help=argparse.SUPPRESS)  # by install.py
    return parser


def parse_uninstall(words: list[str]) -> argparse.Namespace:
    """`claude-hooks uninstall` is `install --uninstall`, with only the flags that bear on it."""
    parser = Parser(prog="claude-hooks uninstall", description=_FLAGS["--uninstall"].capitalize())
    for flag in ("--purge", "--dry-run", "--non-interactive"):
        summary = _FLAGS[flag].removeprefix("with --uninstall, ")
        parser.add_argument(flag, action="store_true", help=summary)
    parser.add_argument("--hosts", metavar="A,B", type=_hosts, help="unwire only these agents")
    parser.add_argument("--home", metavar="DIR", help="treat DIR as the home folder")
    parser.parse_args(words)
    return parse(["--uninstall", *words], parser.prog)


def parse(words: list[str], prog: str) -> argparse.Namespace:
    """Also applies --home to this process, so that every path and child follows it."""
    parser = build_parser(prog)
    options = parser.parse_args(words)
    if options.purge and not options.uninstall:
        parser.error("--purge goes with --uninstall")
    if options.service and options.no_service:
        parser.error("give --service or --no-service, not both")
    if options.home:
        home = Path(options.home).expanduser().absolute()
        os.environ["HOME"] = os.environ[HOME_VARIABLE] = str(home)
        for name in _FOLDER_VARIABLES:
            if not Path(os.environ.get(name, "")).is_relative_to(home):
                os.environ.pop(name, None)
    return options
