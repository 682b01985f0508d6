"""Running the user's command."""

import os
import re
import shutil
from collections.abc import Iterator

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Check, Parts
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.sessions.announcements import Announcement, hooks_for
from claude_hooks.daemon.sessions.push import PushConfig
from claude_hooks.daemon.workspace.trust import named_program
from claude_hooks.providers.child import run_to_end

_SECONDS = 30


async def _deliver(runtime: Runtime, one: Announcement) -> None:
    name, *words = runtime.config[PushConfig].command
    values = {"message": one.message, "project": one.project, "event": one.occasion}
    if not any("{message}" in word for word in words):
        words.append("{message}")
    words = [re.sub(r"\{(message|project|event)\}", lambda m: values[m[1]], word) for word in words]
    program = await named_program(runtime, name, one.env, one.folder)
    if not program:
        raise UserError(f"{name} is not on the PATH; set push.command")
    status, said = await run_to_end([program, *words], _SECONDS, one.env, runtime.state.root)
    if status:
        raise UserError(f"{name} gave exit status {status}: {one_line(redact(said), 200)}")


async def test(runtime: Runtime, caller: Caller) -> Report:
    """Send a push notification now."""
    message = "This is a test from claude-hooks."
    await _deliver(runtime, Announcement("test", "claude-hooks", message, "/", caller.env))
    runtime.problems.clear("push.failing")
    return Report({"message": message}, "The command ran well.")


def _checks(host: Host) -> Iterator[Check]:
    name = host.config[PushConfig].command[0]
    if program := shutil.which(os.path.expanduser(name)):
        yield Check("push", f"runs {program}")
    else:
        yield Check("push", f"{name} is not on the PATH", "install it, or set push.command")


PARTS = Parts(
    hooks=hooks_for("push", PushConfig, _deliver),
    commands=[Command("push test", test)],
    command_groups={"push": "Try push notifications."},
    checks=_checks,
)
