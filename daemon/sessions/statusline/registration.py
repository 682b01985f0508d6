"""Putting the line into settings.json, and taking it out."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.client import launch
from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup import entries, environment, wiring
from claude_hooks.client.setup.overrides import STATUS_LINE_REFRESH, SettingOverride
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.serving.status_line import TIMELINE
from claude_hooks.daemon.hosts.events import StatusLine, nested

_AS_IT_WAS = "The status line is as it was."

Timeline = Annotated[bool, Meta(description="Add lines for recent recall, capture and errors.")]


async def install(
    host: Host,
    caller: Caller,
    *,
    timeline: Timeline = False,
    replace: Annotated[bool, Meta(description="Hide your own, which else comes first.")] = False,
) -> Report:
    """Show memory, limits and problems in Claude Code's status line."""
    theirs = _setting(host).theirs()
    own = nested(theirs, "command")
    wraps = isinstance(own, str) and not replace and not entries.runs_shim(own)
    command = _command(host, timeline, own if wraps else "")
    kept = theirs if isinstance(theirs, dict) else {}
    _setting(host).apply(STATUS_LINE_REFRESH | kept | {"type": "command", "command": command})
    text = f"The status line is in {paths.settings_file()}"
    if wraps:
        text += ", below your own"
    return Report({"command": command}, f"{text}.")


async def uninstall(host: Host, caller: Caller) -> Report:
    """Put the status line back as it was."""
    return Report(None, _AS_IT_WAS if _setting(host).restore() else "It was not installed.")


def _setting(host: Host) -> SettingOverride:
    return SettingOverride(host.state, "statusline")


def unwire(host: Host) -> str:
    return _AS_IT_WAS if _setting(host).restore_everywhere() else ""


def _shim(host: Host) -> str:
    """A status line has no exec form. On Windows its shell is Git Bash."""
    python = environment.lasting(Path(sys.executable), False)
    client = environment.lasting(Path(launch.__file__).parent, False)
    wanted = entries.Registration(StatusLine.__name__, "", StatusLine.deadlines.shim, 0, "pass")
    if paths_file := wiring.paths_file():
        return shlex.join(["sh", "-c", entries.portable_line(wanted, paths_file)])
    hook: dict[str, Any] = entries.group_for(wanted, str(python), str(client), str(host.state))
    return shlex.join([python.as_posix(), *hook["hooks"][0]["args"]])


def _command(host: Host, timeline: bool, theirs: str) -> str:
    """Theirs is run by the shell and not by us, so it works whatever becomes of the daemon."""
    variable = f"{TIMELINE}=1 " if timeline else ""
    if not theirs:
        return f"{variable}exec {_shim(host)}"
    own = f'own=$(printf %s "$input" | (eval {shlex.quote(theirs)}))'
    shown = """[ -z "$own" ] || printf '%s\\n' "$own\""""
    return f'input=$(cat); {own}; {shown}; printf %s "$input" | {variable}{_shim(host)}'


def is_free(host: Host) -> bool:
    with suppress(UserError):
        return _setting(host).present() is None
    return False


def _is_outdated(host: Host) -> bool:
    with suppress(UserError):
        command = str(nested(_setting(host).present(), "command"))
        return entries.runs_shim(command) and _shim(host) not in command
    return False


def checks(host: Host) -> Iterator[Check]:
    if _is_outdated(host):
        yield Check(
            "statusline", "it runs another installation", "run `claude-hooks statusline install`"
        )
    elif _setting(host).is_applied:
        yield Check("statusline", "installed")


COMMANDS = [
    Command("statusline install", install, offline=True),
    Command("statusline uninstall", uninstall, offline=True),
]
