"""A tool call's command, read once for all the guards."""

import asyncio
import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.hosts.events import ToolEvent
from claude_hooks.daemon.workspace.shell.model import (
    CommandContext,
    PipedText,
    Script,
    TooLargeError,
)
from claude_hooks.daemon.workspace.shell.reading import (
    Language,
    OutOfTimeError,
    Reader,
    ShellReading,
)
from claude_hooks.daemon.workspace.shell.scope import ShellState

T = TypeVar("T")

MAX_BYTES = 1 << 20
FINISHING_SECONDS = 0.15  # of the call's time are kept for the answer

_QUICK_CHARS = 2000  # longer commands are worked on off the event loop
_SECONDS = 0.3  # for the parser, and then as long again for the rough reading


@cache
def _readers() -> dict[Language, Reader]:
    # Not at the daemon's start, for which a hook waits.
    from claude_hooks.daemon.workspace.shell import (
        bash,
        powershell,
        rough,
    )

    return {"bash": bash.read, "powershell": powershell.read, "rough": rough.read}


def read(text: str, language: Language, context: CommandContext, env: Mapping[str, str]) -> Script:
    """Raises TooLargeError."""
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise TooLargeError("it is longer than 1 MiB")
    reading = ShellReading(_readers(), time.monotonic() + _SECONDS)
    scope = ShellState(context, env if "HOME" in env else {**env, "HOME": str(Path.home())})
    try:
        reading.read(language, text.replace("\0", ""), scope, PipedText())
        reading.finish()
    except RecursionError:
        raise TooLargeError("it is nested too deep") from None
    except OutOfTimeError:
        if language == "rough":
            raise
        return Script(read(text, "rough", context, env).commands, parsed=False)
    return reading.script


async def script_of(call: Call[ToolEvent]) -> Script:
    """Empty for a tool that is no shell."""
    event, text = call.event, call.event.command
    if not text:
        return Script()
    if Script not in call.shared:
        background = event.tool_input.get("run_in_background") is True
        context = CommandContext(call.cwd, shell_text=text, background=background)
        language: Language = "powershell" if event.tool_name == "PowerShell" else "bash"
        if len(text) <= _QUICK_CHARS:
            call.shared[Script] = read(text, language, context, call.env)
        else:
            work = work_on(call, partial(read, text, language, context, call.env))
            call.shared[Script] = asyncio.ensure_future(work)
    known = call.shared[Script]
    return known if isinstance(known, Script) else await asyncio.shield(known)


async def work_on(call: Call[ToolEvent], work: Callable[[], T]) -> T:
    """For work that grows with the command. Raises OutOfTimeError while there is still time to
    ask: a guard that is late lets the command pass."""
    if len(call.event.command) <= _QUICK_CHARS:
        return work()
    try:
        async with asyncio.timeout(call.deadline - FINISHING_SECONDS - time.monotonic()):
            return await asyncio.to_thread(work)
    except TimeoutError:
        raise OutOfTimeError from None
