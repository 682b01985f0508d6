"""Process patterns that match the shell that runs them, whose command line holds the pattern."""

import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache

from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.guards.verdicts import quoted
from claude_hooks.daemon.workspace.shell.model import UNKNOWN, Script, ShellCommand
from claude_hooks.providers.lazy_regex import lazy_regex

_VALUED = "-d -g -G -P -s -t -u -U -F -O -r --signal --euid --uid --delimiter --older --parent"
_NARROWED = "-x --exact -A --ignore-ancestors -P --parent -F -o -O -t -g -s".split()  # noqa: SIM905
_SPARES_ITSELF = lazy_regex(r"\$\$|\$BASHPID|\| ?head -n? ?1\b")
_SIGNAL = lazy_regex(r"-[A-Z]{3,}\d?")
_GREPS = ("grep", "egrep", "fgrep", "rg")
_MOST_EXAMINED, _LONGEST_PROGRAM = 100, 1000


def self_matches(script: Script, env: Mapping[str, str]) -> Iterator[str]:
    killers = [one for one in script.commands if one.program in ("pkill", "kill")]
    for command in (one for one in killers[:_MOST_EXAMINED] if not one.has("-0")):
        if command.program == "pkill":
            pattern = _own_pattern(command, env)
        else:
            origins = (one for word in command.arguments for one in word.origins)
            pattern = _finds_own_shell(list(origins), env)
        if pattern:
            yield (
                f"The pattern {quoted(pattern)} also matches the shell that runs this command, so"
                f" it would kill that shell. Use {_mended('pkill', pattern)}, or kill by pid."
            )
    for loop in dict.fromkeys(one.context.loop for one in script.commands):
        found = (
            (_finds_own_shell(test, env) for test in loop.tests[:_MOST_EXAMINED]) if loop else ()
        )
        if pattern := next(filter(None, found), ""):
            yield (
                f"The pattern {quoted(pattern)} also matches the shell that runs this loop, so it"
                f" always finds a process. Use {_mended('pgrep', pattern)}, or `kill -0 PID`."
            )


def _mended(program: str, pattern: str) -> str:
    """`[a]pp` matches `app`, but not itself."""
    bracketed = re.sub(r"(?<![^|])(\W*)(?<![\\\[])(\w)", r"\1[\2]", redact(pattern[:200]))
    form = quoted(f"{program} -f {shlex.quote(bracketed)}")
    return f"{form} in a call that does not otherwise contain that name"


def _finds_own_shell(commands: list[ShellCommand], env: Mapping[str, str]) -> str:
    """The pattern by which these commands, taken as a pipeline, list their own shell."""
    if any(_SPARES_ITSELF.search(one.context.shell_text) for one in commands[:1]):
        return ""
    filters = [one for one in commands if one.program in (*_GREPS, "awk")]
    for one in filters:
        dropped = [*_filter_patterns(one, negated=True)]
        if any(UNKNOWN in pattern or _matches(pattern, one) for pattern in dropped):
            return ""  # as `grep -v grep` or `grep -v $$`
    for one in commands:
        if one.program == "pgrep" and (pattern := _own_pattern(one, env)):
            return pattern
        if one.program == "ps" and _shows_arguments(one):
            kept = [(p, f) for f in filters for p in _filter_patterns(f, negated=False)]
            if kept and all(_matches(*pair) for pair in kept):
                return kept[0][0]
    return ""


def _own_pattern(command: ShellCommand, env: Mapping[str, str]) -> str:
    words = [word for word in command.arguments if not _SIGNAL.fullmatch(word)]
    command = ShellCommand(command.program, words, command.context, command.stdin)
    users = command.values("-u", "-U", "--euid", "--uid")
    others = bool(users) and users[0] not in (env.get("USER", users[0]), UNKNOWN)
    spares_ancestors = sys.platform == "darwin" and command.context.place == "here"
    if not command.has("-f", "--full") or command.has(*_NARROWED) or others or spares_ancestors:
        return ""
    return next((word for word in command.operands(_VALUED) if _matches(word, command)), "")


def _shows_arguments(ps: ShellCommand) -> bool:
    if ps.has("-p", "-C", "-q", "--pid", "--ppid") or (ps.values("-u", "-U") and not ps.has("-a")):
        return False
    if columns := ps.values("-o", "--format") or ps.operands()[1:]:
        if any(re.search(r"args|cmd|command", word) for word in columns):
            return True
        if any("pid" in word for word in columns):
            return False
    return ps.has("-f", "-F") or any(re.fullmatch("[auxwef]+", word) for word in ps.arguments)


def _filter_patterns(command: ShellCommand, *, negated: bool) -> list[str]:
    if command.program == "awk":
        program = " ".join(command.arguments)[:_LONGEST_PROGRAM]
        found = [] if "==" in program else re.findall(r"(!?)~? ?/((?:\\.|[^/\\])++)/", program)
        return [pattern for mark, pattern in found if bool(mark) == negated]
    if command.has("-v", "--invert-match") != negated:
        return []
    patterns = command.values("-e") or command.operands("-m -A -B -C")[:1]
    fixed = command.has("-F") or command.program == "fgrep"
    return [re.escape(one) if fixed else one.replace("\\|", "|") for one in patterns]


def _matches(pattern: str, command: ShellCommand) -> bool:
    text = command.context.shell_text
    usable = bool(text) and UNKNOWN not in pattern and len(pattern) <= _LONGEST_PROGRAM
    return usable and _search(pattern, text, command.has("-i"))


@lru_cache(maxsize=8)
def _search(pattern: str, shell_text: str, ignore_case: bool) -> bool:
    from claude_hooks.daemon.workspace.patterns import Pattern  # few commands get this far

    try:
        compiled = Pattern(pattern, ignore_case)
    except ValueError:
        return False
    line = f"/bin/bash -c eval '{shell_text}' < /dev/null"
    return compiled.is_linear and compiled.find_now([line]) is not None
