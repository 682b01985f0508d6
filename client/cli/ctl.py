"""The `claude-hooks-daemon-ctl` command."""

from collections import deque

from claude_hooks.client import control, service
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.client.parser import Parser
from claude_hooks.client.terminal import run_program, say, say_json

_VERBS = {
    "status": "exit 0 if it answers, 1 if it is down with a service installed, 2 if without",
    "start": "start it",
    "stop": "stop it; hooks spool and start nothing until `start` or a reboot",
    "restart": "stop it, by force if need be, and start it",
    "kill": "end it at once; the next hook starts another",
    "tail": "print the end of its log",
    "wait": "return when no background job is due",
}


def main() -> None:
    run_program("claude-hooks-daemon-ctl", _run)


def build_parser() -> Parser:
    parser = Parser(prog="claude-hooks-daemon-ctl", description="Control the claude-hooks daemon.")
    group = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    verbs = {verb: group.add_parser(verb, help=summary) for verb, summary in _VERBS.items()}
    for verb in verbs.values():
        verb.add_argument("--json", action="store_true", help="print JSON")
    verbs["tail"].add_argument("-n", type=int, default=80, help="lines to print (80)")
    verbs["wait"].add_argument("--timeout", type=float, default=60, help="seconds to wait (60)")
    return parser


def _run() -> int:
    options, state = build_parser().parse_args(), State()
    if options.verb == "tail":
        lines = _tail(state, max(options.n, 0))
        if options.json:
            say_json(lines)
        elif lines:
            say("\n".join(lines))
        return 0
    if options.verb == "wait":
        control.wait(state, options.timeout)
    elif options.verb != "status":
        getattr(control, options.verb)(state)
    daemon = control.status(state)
    if options.json:
        say_json(daemon)
    elif options.verb != "wait":
        say(control.describe(daemon))
    if options.verb != "status" or daemon["state"] == "running":
        return 0
    return 1 if service.is_installed() else 2


def _tail(state: State, count: int) -> list[str]:
    paths = [path for path in (state.log.with_suffix(".log.1"), state.log) if path.exists()]
    if not paths:
        raise UserError(f"there is no log at {state.log} yet; start the daemon first")
    lines: deque[str] = deque(maxlen=count)
    for path in paths:
        with path.open(encoding="utf-8", errors="replace") as file:
            lines.extend(line.rstrip("\n") for line in file)
    return list(lines)
