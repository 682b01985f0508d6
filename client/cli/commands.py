"""Parse the command line against the catalogue, run the command and show its result."""

import os
import sys

from claude_hooks.client import parser, rpc
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.client.terminal import Display, say, say_json


def run() -> int:
    words = sys.argv[1:]
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    if words and words[0] in ("start", "stop", "restart"):
        raise UserError(f"for the daemon, run `claude-hooks-daemon-ctl {words[0]}`")
    if words[:1] == ["install"]:
        from claude_hooks.client.setup.command import run as install

        return install(words[1:])
    if words[:1] == ["uninstall"]:
        from claude_hooks.client.setup import options, uninstall

        return uninstall.run(options.parse_uninstall(words[1:]))
    if words[:1] == ["upgrade"]:
        from claude_hooks.client.setup.upgrade import run as upgrade

        return upgrade(words[1:])
    if words[:1] == ["mcp"]:
        from claude_hooks.client.mcp import run as serve

        return serve(words[1:])
    state = State()
    if words[:1] == ["statusline"] and set(words[1:]) <= {"--timeline"}:
        _status_line(state, timeline=bool(words[1:]))
    catalogue = rpc.ask_anyway(state, "catalogue")
    if "_ARGCOMPLETE" in os.environ:  # the completion script is asking
        from claude_hooks.client.cli.completion import answer as complete

        complete(catalogue)
    if words and (name := catalogue["disabled"].get(words[0])):
        raise UserError(f"{name} is turned off; run `claude-hooks enable {name}`")
    parsed, unknown = parser.build(catalogue, words).parse_known_args(words)
    if unknown:  # argparse would point to the top-level help
        parsed._parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if words[:1] == ["completion"]:
        from claude_hooks.client.cli.completion import script

        print(script(parsed.shell), end="")
        return 0
    command = parsed._command
    if command is None:
        parsed._parser.print_help()
        return 2 if words and not parsed.help_all else 0
    arguments = parser.arguments_of(command, parsed)
    message = rpc.request(command["name"], arguments, as_json=parsed.json)
    with Display() as display:
        answer = (rpc.call_offline if command["offline"] else rpc.call)(state, message, display)
    if answer["result"] is not None and parsed.json:
        say_json(answer["result"])
    elif answer["result"]:
        say(answer["result"])
    return int(answer["exit_code"])


def _status_line(state: State, *, timeline: bool) -> None:
    """Never returns."""
    from claude_hooks.client import hook

    if timeline:
        os.environ["CLAUDE_HOOKS_TIMELINE"] = "1"
    os.environ.setdefault("CLAUDE_PROJECT_DIR", os.getcwd())
    hook.run(str(state), "StatusLine", "1", "pass")
