"""The line's own segments, and registering it."""

import os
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
from claude_hooks.client.setup import entries, environment
from claude_hooks.client.setup.overrides import STATUS_LINE_REFRESH, SettingOverride
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Call, Check, Hook, Parts, Preparation
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.merge import Order, Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.status_line import TIMELINE, segments
from claude_hooks.daemon.hosts.events import StatusLine, nested
from claude_hooks.daemon.workspace.trust import project_folder

_AS_IT_WAS = "The status line is as it was."

Timeline = Annotated[bool, Meta(description="Add lines for recent recall, capture and errors.")]


async def show_session(runtime: Runtime, call: Call[StatusLine]) -> Reply:
    used = nested(call.event.context_window, "used_percentage")
    model = nested(call.event.model, "display_name") or nested(call.event.model, "id") or ""
    context = f"ctx {used:.0f}%" if isinstance(used, int | float) else ""
    return segments(
        call, Order.PROBLEMS, [os.path.basename(project_folder(call)), str(model), context]
    )


async def show_problems(runtime: Runtime, call: Call[StatusLine]) -> Reply:
    problems = runtime.problems.open()
    badge = f"⚠ {counted(len(problems), 'problem')}" if problems else ""
    return segments(
        call, Order.OTHER, [badge], ((p.since, f"error: {p.message}") for p in problems)
    )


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


def _unwire(host: Host) -> str:
    return _AS_IT_WAS if _setting(host).restore_everywhere() else ""


def _shim(host: Host) -> str:
    """A status line has no exec form. On Windows its shell is Git Bash."""
    from claude_hooks.client.setup import wiring  # which no hook needs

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


def _is_free(host: Host) -> bool:
    with suppress(UserError):
        return _setting(host).present() is None
    return False


def _is_outdated(host: Host) -> bool:
    with suppress(UserError):
        command = str(nested(_setting(host).present(), "command"))
        return entries.runs_shim(command) and _shim(host) not in command
    return False


def _checks(host: Host) -> Iterator[Check]:
    if _is_outdated(host):
        yield Check(
            "statusline", "it runs another installation", "run `claude-hooks statusline install`"
        )
    elif _setting(host).is_applied:
        yield Check("statusline", "installed")


PARTS = Parts(
    hooks=[Hook(StatusLine, show_session), Hook(StatusLine, show_problems)],
    commands=[
        Command("statusline install", install, offline=True),
        Command("statusline uninstall", uninstall, offline=True),
    ],
    command_groups={"statusline": "Print the status line for the JSON on stdin, or register it."},
    unwire=_unwire,
    checks=_checks,
    offers=[Preparation("statusline install", _is_free, is_for_claude=True)],
)
