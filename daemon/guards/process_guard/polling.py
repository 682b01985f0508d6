"""Background loops that wait for success alone, and so for ever once the work has failed."""

import re
from collections.abc import Iterator

from claude_hooks.daemon.workspace.shell.model import Loop, Script
from claude_hooks.providers.lazy_regex import lazy_regex

_BOUNDED = lazy_regex(r"SECONDS|date \S?\+%s|\(\(|\blet |\bexpr |\+\+")
_SEES_FAILURE = lazy_regex(
    r"(?<![-/])(?:fail|error)(?!\w*\.log)|fatal|traceback|exception|panic|killed|cancel|abort|crash"
    r"|exit(?:ed| code|=|_)|\.rc\b|kill -0|\bps -p|pgrep|pidof|/proc/|is-active|\bjobs\b"
    r"|completed|pending|\.Running",
    re.IGNORECASE,
)
_IDLING = ("sleep", "echo", "printf", "tail", "date", ":", "true", "break", "exit", "return")
_ASKING = ("curl", "grep", "cat", "jq", "gh", "kubectl", "docker", "ls", "wc")
_FOR_EVER = lazy_regex(r"\W*(?:true|:|1|sleep [\w.]+)\W*")
_NEGATED = lazy_regex(r"(?:^|\[ |test )! | != | -ne |\[ -z ")
_REASON = (
    "This background loop waits for success alone and has no time limit, so it never ends if the"
    " work fails. Bound it: `timeout 600 bash -c 'until CHECK; do sleep 5; done'`, or also leave"
    " it when the process is gone: `kill -0 PID || break`."
)


def endless_waits(script: Script) -> Iterator[str]:
    if any(one.program == "kill" and one.context.loop is None for one in script.commands[::-1][:3]):
        return iter(())  # the command line ends the loop itself
    sleeps = (one.context for one in script.commands if one.program == "sleep")
    loops = dict.fromkeys(one.loop for one in sleeps if one.background and not one.timed)
    return (_REASON for loop in loops if loop and _waits_for_success_alone(loop))


def _waits_for_success_alone(loop: Loop) -> bool:
    if _BOUNDED.search(loop.text) or _SEES_FAILURE.search(loop.text):
        return False
    tests = {id(one) for test in loop.tests for one in test}
    work = (one for one in loop.commands if id(one) not in tests and one.program not in _IDLING)
    if any(one.outputs or one.program not in _ASKING for one in work):
        return False  # it is periodic work, and no wait
    exits = sum(one.program in ("break", "exit", "return") for one in loop.commands)
    if _FOR_EVER.fullmatch(loop.condition):
        return exits == 1
    awaits = loop.is_until != bool(_NEGATED.search(loop.condition))
    return awaits and not exits and "||" not in loop.condition
