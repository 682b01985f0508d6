"""The speed table's rows for Codex and OpenCode: their shims, without Codex's shell."""

import json
import subprocess
import sys
import uuid
from itertools import cycle
from pathlib import Path

from benchmarks.timing import TOOL_BUDGET
from claude_hooks.client import launch
from claude_hooks.client.setup import entries
from claude_hooks.client.setup.hosts import fixed_hooks
from tests.support.session import context_of

_SHELL_TOOLS = {"codex": "Bash", "opencode": "bash"}


def prompts(bench, budget, texts, name):
    for host in _SHELL_TOOLS:
        sent = []

        def prepare(host=host, sent=sent):
            bench.user.settle()
            sent.append(_payload(bench, host, "UserPromptSubmit", prompt=next(texts)))
            return sent[-1]

        label = f"{host}: prompt that is searched, {name}"
        assert any(map(context_of, _row(bench, host, label, budget, "UserPromptSubmit", prepare)))
        for payload in sent:
            ending = json.dumps(payload | {"hook_event_name": "SessionEnd"}).encode()
            command = _shim(bench, host, "SessionEnd")
            subprocess.run(command, input=ending, env=bench.user.env, check=True)
        bench.user.settle()


def guards(bench, commands, name):
    for host, tool in _SHELL_TOOLS.items():
        common = _payload(bench, host, "PreToolUse", tool_name=tool)
        payloads = cycle(common | {"tool_input": {"command": one}} for one in commands)
        label = f"{host}: PreToolUse, all guards, everyday commands, {name}"
        _row(bench, host, label, TOOL_BUDGET, "PreToolUse", payloads.__next__)


def _row(bench, host, label, budget, event, prepare):
    return bench.row(label, budget, event, prepare, command=_shim(bench, host, event))


def _shim(bench, host, event):
    (wanted,) = fixed_hooks.registrations({event: ""}, "", [])
    folder, state = str(Path(launch.__file__).parent), str(bench.user.state)
    return [sys.executable, *entries.shim_arguments(wanted, folder, state, host)]


def _payload(bench, host, event, **fields):
    """Of a new session that a person attends."""
    session, turn = str(uuid.uuid4()), str(uuid.uuid4())
    fields |= {"hook_event_name": event, "session_id": session, "cwd": str(bench.project)}
    if host == "opencode":
        return fields | {"prompt_id": turn, "attended": True}
    heading = {"id": session, "cwd": str(bench.project), "source": "cli"}
    lines = [
        {"type": "session_meta", "payload": heading},
        {"type": "event_msg", "payload": {"type": "task_started", "turn_id": turn}},
    ]
    rollout = bench.user.folder(".codex/sessions") / f"rollout-{session}.jsonl"
    rollout.write_text("".join(json.dumps(one, separators=",:") + "\n" for one in lines))
    return fields | {"turn_id": turn, "transcript_path": str(rollout)}
