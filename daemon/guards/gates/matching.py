"""Holding the gates against a tool call."""

import json
import os
import re
from pathlib import Path

from claude_hooks.client.common.redact import shorten
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.dispatch import unguarded
from claude_hooks.daemon.guards.gates.gates_file import GatesFile
from claude_hooks.daemon.guards.gates.rules import Armed, Gate
from claude_hooks.daemon.guards.verdicts import Finding
from claude_hooks.daemon.hosts.events import Event, PreToolUse, SessionStart
from claude_hooks.daemon.workspace.nesting import repository_of
from claude_hooks.daemon.workspace.patterns import report_slow
from claude_hooks.daemon.workspace.shell.scripts import script_of

_MESSAGE_CHARS = 600
_WRITTEN_FIELDS = ("content", "new_string", "new_source")


async def judge(runtime: Runtime, call: Call[PreToolUse]) -> list[Finding]:
    """The first block that matches, or else the first warning."""
    armed = await runtime.service(GatesFile).armed()
    subjects: dict[str, list[str]] = {}
    found: list[Finding] = []
    for one in sorted(armed, key=lambda one: one.gate.level != "block"):
        gate = one.gate
        try:
            if await _matches(one, call, subjects):
                return [
                    *found,
                    Finding(
                        "deny" if gate.level == "block" else "warn",
                        "gates",
                        gate.name,
                        message_of(gate),
                    ),
                ]
        except TimeoutError:
            report_slow(runtime, "gates", f"{gate.name}: {gate.pattern}")
            if gate.level == "block" and (asked := unguarded(runtime, "a gate took too long")):
                found.append(Finding("ask", "gates", gate.name, asked.reason))
    return found


async def restate(runtime: Runtime, call: Call[SessionStart]) -> Reply | None:
    armed = await runtime.service(
        GatesFile
    ).armed()  # at every start, so that a fault in the file is told
    if call.event.source != "compact":
        return None
    gates = sorted(
        (one.gate for one in armed if _applies_here(one.gate, call)), key=lambda g: g.level
    )
    items = [Item(f"- {g.name} ({g.level}): {' '.join(message_of(g).split())}") for g in gates]
    return Reply([Section(Order.PREFERENCES, items, "The user's gates on tool calls still hold:")])


def project_folder(call: Call[Event]) -> str:
    """The same for all of a repository's worktrees."""
    repository = repository_of(call.cwd)
    return str(repository.main_top) if repository else call.start_folder


def message_of(gate: Gate) -> str:
    return shorten(gate.message or f"This matches the gate {gate.name}.", _MESSAGE_CHARS)


async def _matches(armed: Armed, call: Call[PreToolUse], subjects: dict[str, list[str]]) -> bool:
    gate = armed.gate
    tool = call.event.tool_name
    if not (await armed.is_for(tool) or (tool == "Monitor" and await armed.is_for("Bash"))):
        return False
    if gate.match not in subjects:
        subjects[gate.match] = await _subjects(gate.match, call)
    texts = subjects[gate.match]
    while (text := await armed.pattern.find(texts)) is not None:
        # A wrapper is a command of its own, just before the one that it runs.
        wrapped = [
            f"{one} {text}"
            for one in texts[: texts.index(text)][-1:]
            if one.endswith((" run", " exec"))
        ]
        if not armed.unless or await armed.unless.find([text, *wrapped]) is None:
            return _applies_here(gate, call)
        texts = texts[texts.index(text) + 1 :]
    return False


def _applies_here(gate: Gate, call: Call[Event]) -> bool:
    if not gate.project:
        return True
    folder = os.path.realpath(os.path.expanduser(gate.project.replace("\0", "")))
    return any(Path(one).is_relative_to(folder) for one in (call.cwd, project_folder(call)))


async def _subjects(kind: str, call: Call[PreToolUse]) -> list[str]:
    event = call.event
    if kind == "input":  # with and without spaces, since patterns are written for either
        forms = ((", ", ": "), (",", ":"))
        return [json.dumps(event.tool_input, ensure_ascii=False, separators=form) for form in forms]
    commands = (await script_of(call)).commands
    if kind == "command":
        home = call.env.get("HOME") or str(Path.home())
        tilde = re.compile(rf" {re.escape(home.rstrip('/') or '~')}(?![^/ ])")
        return list(dict.fromkeys(tilde.sub(" ~", one.code) for one in commands))
    if kind == "path":
        changed = [event.edited_file, *(path for one in commands for path in one.changed_files)]
        return [path.replace("\\", "/") for path in dict.fromkeys(changed) if path]
    edits = event.tool_input.get("edits")
    holders = [event.tool_input, *(edits if isinstance(edits, list) else ())]
    written = [
        one.get(name) for one in holders if isinstance(one, dict) for name in _WRITTEN_FIELDS
    ]
    texts = (
        text for text in (*written, *(one.written for one in commands)) if isinstance(text, str)
    )
    return [line for text in texts for line in text.splitlines() if line]
