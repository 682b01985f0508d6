"""The `gates` commands."""

from typing import Annotated

import msgspec
from msgspec import Meta

from claude_hooks.client.common import paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.gates import learning, rules
from claude_hooks.daemon.guards.gates.gates_file import GatesFile, file_of
from claude_hooks.daemon.guards.gates.matching import message_of
from claude_hooks.daemon.workspace import marked_block
from claude_hooks.daemon.workspace.projects import Projects

Name = Annotated[str, Meta(description="As `gates list` shows it.")]

_BLOCK = f"""\
When the user corrects how you work, add one line to `{learning.LESSONS}` in the project, even if it
is there already. Name the command or path in backticks, like this:
- Never run `npm install`; this project uses pnpm.
"""


async def list_gates(runtime: Runtime, caller: Caller) -> Report:
    """List the gates, and the corrections that are not gates yet."""
    gates_file = runtime.service(GatesFile)
    await gates_file.armed()
    if gates_file.error:
        await caller.note(f"{gates_file.error}; showing the last good gates")
    rows, lines, label = [], [], await runtime.service(Projects).labeller()
    for gate, armed in gates_file.gates:
        fault = armed if isinstance(armed, str) else None
        rows.append(msgspec.to_builtins(gate) | {"fault": fault})
        state = "broken" if fault else gate.level if gate.enabled else "off"
        lines.append(_line(state, gate.name, fault or message_of(gate), label(gate.project)))
    for one in await learning.candidates(runtime):
        rows.append(one.as_gate() | {"level": "pending", "enabled": False, "count": one.count})
        lines.append(
            _line(f"seen {one.count}", one.name, one.correction.sentence, label(one.project))
        )
    lines.append(f"\nThe gates are in {file_of(runtime)}.")
    if not _has_block(caller):
        lines.append("To have Claude log corrections too: claude-hooks gates claude-md")
    return Report(rows, "\n".join(lines).strip())


async def promote(runtime: Runtime, caller: Caller, name: Name) -> Report:
    """Make a correction a warning gate, or a warning gate a block."""
    for candidate in await learning.candidates(runtime):
        if candidate.name == name:
            await learning.adopt(runtime, candidate, told=True)
            return Report({"name": name, "level": "warn"}, f"{name} now warns.")

    def raise_level(document: rules.Document) -> None:
        for entry in _named(document, name):
            if isinstance(entry, dict):
                entry["level"] = "block"

    await runtime.service(GatesFile).change(raise_level)
    return Report({"name": name, "level": "block"}, f"{name} now blocks.")


async def remove(runtime: Runtime, caller: Caller, name: Name) -> Report:
    """Remove a gate or a correction. It is not learned again."""

    def drop(document: rules.Document) -> None:
        for entry in _named(document, name):
            document["gates"].remove(entry)

    if any(candidate.name == name for candidate in await learning.candidates(runtime)):
        await learning.settle(runtime, name)
    else:
        await runtime.service(GatesFile).change(drop)
    return Report({"name": name}, f"{name} is removed.")


async def claude_md(
    runtime: Runtime,
    caller: Caller,
    *,
    file: Annotated[str, Meta(description="Instead of your own CLAUDE.md.")] = "",
    remove: Annotated[bool, Meta(description="Take the block out again.")] = False,
) -> Report:
    """Add a marked block to CLAUDE.md that has Claude log your corrections."""
    path = caller.path(file) if file else paths.claude_folder(caller.env) / "CLAUDE.md"
    changed = marked_block.write(path, "corrections", "" if remove else _BLOCK)
    said = f"The block is {'out of' if remove else 'in'} {path}."
    return Report({"file": str(path), "changed": changed}, said)


def _has_block(caller: Caller) -> bool:
    path = paths.claude_folder(caller.env) / "CLAUDE.md"
    return path.is_file() and learning.LESSONS.encode() in path.read_bytes()


def _named(document: rules.Document, name: str) -> list[object]:
    entries = enumerate(document["gates"], 1)
    if found := [entry for number, entry in entries if rules.name_of(entry, number) == name]:
        return found
    raise UserError(f"there is no gate {name}; see `claude-hooks gates list`")


def _line(state: str, name: str, text: str, project: str) -> str:
    return f"{state:<7} {name:<26} {' '.join(text.split())}" + (
        f" (in {project})" if project else ""
    )
