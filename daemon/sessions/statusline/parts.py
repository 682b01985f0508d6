"""The line's own segments."""

import os
from importlib import import_module
from types import ModuleType

from claude_hooks.daemon.core.feature import Call, CommandsIn, Hook, Parts, Preparation
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.merge import Order, Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.status_line import segments
from claude_hooks.daemon.hosts.events import StatusLine, nested
from claude_hooks.daemon.workspace.trust import project_folder

_REGISTRATION = f"{__package__}.registration"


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


def _registration() -> ModuleType:
    """It needs the installer, which is too slow for every start."""
    return import_module(_REGISTRATION)


PARTS = Parts(
    hooks=[Hook(StatusLine, show_session), Hook(StatusLine, show_problems)],
    commands=CommandsIn(_REGISTRATION),
    command_groups={"statusline": "Print the status line for the JSON on stdin, or register it."},
    unwire=lambda host: _registration().unwire(host),
    checks=lambda host: _registration().checks(host),
    offers=[
        Preparation(
            "statusline install", lambda host: _registration().is_free(host), is_for_claude=True
        )
    ],
)
