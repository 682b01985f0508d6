"""Running the daemon's commands for the page."""

import os
from pathlib import Path
from typing import Any

import msgspec

from claude_hooks.client import launch, rpc
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.requests import run_command
from claude_hooks.providers.child import run_to_end
from claude_hooks.providers.errors import ProviderError

_ON_MEMORIES = ("timeline", "search", "show", "edit", "mark", "pin", "unpin", "reinstate", "forget")
FOR_THE_PAGE = frozenset(
    {f"memory {verb}" for verb in _ON_MEMORIES}
    | {"rules", "rules add", "rules accept", "rules drop", "why", "report", "usage overview"}
    | {"features", "project list", "doctor", "problems", "problems ack", "jobs", "jobs retry"}
    | {"latency", "models running", "lsp status", "proxy status", "guard log"}
)
# Enough to find git and the transcripts. The rest may be that of a session that started the daemon.
_INHERITED = ("PATH", "HOME", "CLAUDE_CONFIG_DIR")
_DOCTOR_SECONDS = 180
_ASK_IN_A_TERMINAL = "run `claude-hooks doctor`"


class Answer(msgspec.Struct):
    result: Any = None
    notes: list[str] = []  # what a terminal would have shown beside it


async def run(runtime: Runtime, command: str, arguments: dict[str, Any]) -> Answer:
    """Raises UserError."""
    await RunningFeatures.of(runtime).refresh()
    if command == "doctor":
        return await _doctor(runtime)
    messages: list[dict[str, Any]] = []

    async def send(message: dict[str, Any]) -> None:
        messages.append(message)

    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    request = {"command": command, "arguments": arguments, "cwd": str(Path.home()), "env": env}
    await run_command(runtime, msgspec.json.encode(request), send)
    return _answer_in(messages)


async def _doctor(runtime: Runtime) -> Answer:
    """In a process of its own, as from a terminal: it calls the daemon and waits for the answer."""
    home = Path.home()
    request = msgspec.json.encode(rpc.request("doctor") | {"cwd": str(home)}) + b"\n"
    command = [*launch.daemon_command(), "--once"]
    try:
        _, output = await run_to_end(
            command, _DOCTOR_SECONDS, os.environ, Path(home.anchor), request
        )
    except ProviderError as error:
        raise UserError(f"{error}; {_ASK_IN_A_TERMINAL}") from None
    for line in output.split("\n"):
        if line.startswith(('{"result"', '{"error"')):
            return _answer_in([msgspec.json.decode(line)])
    raise UserError(f"it ended without an answer; {_ASK_IN_A_TERMINAL}")


def _answer_in(messages: list[dict[str, Any]]) -> Answer:
    if "error" in messages[-1]:
        raise UserError(messages[-1]["error"])
    return Answer(messages[-1]["result"], [one["note"] for one in messages if "note" in one])
