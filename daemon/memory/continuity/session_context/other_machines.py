"""Where work stopped, between machines.

It travels in the metadata of its task's memory. So any shared store carries it, and `forget`,
`mask` and a limit to some projects reach it as they do that memory.
"""

import socket
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.links import settings_of
from claude_hooks.daemon.memory.backends.registry import KINDS
from claude_hooks.daemon.memory.continuity.session_context import git_state
from claude_hooks.daemon.memory.continuity.session_context.primer import Primer
from claude_hooks.daemon.memory.continuity.session_context.unfinished import (
    Unfinished,
    unfinished_in,
)
from claude_hooks.daemon.memory.store.memories import Memories, is_running
from claude_hooks.daemon.memory.text.origins import origin_of
from claude_hooks.daemon.workspace.projects import Project, Projects
from claude_hooks.providers.memory import rows
from claude_hooks.providers.memory.records import Memory, Revision

_KEY = "left_off"
_MOST_LINES, _NAME_CHARS = 2, 40
_AMONG_LATEST = f"""row IN (SELECT row FROM memories WHERE project = (
    SELECT number FROM projects WHERE key = ?) ORDER BY time DESC LIMIT 500)
    AND instr(details, CAST('"{_KEY}":' AS BLOB))"""


class _LeftOff(msgspec.Struct, array_like=True):
    """As a list, so that `forget` finds no word of ours in it."""

    machine: str
    branch: str
    time: float  # of the machine's last work on that branch
    lines: list[tuple[float, str, list[str]]]  # when, what was asked, the facts; none if finished


def is_shared(runtime: Runtime) -> bool:
    return any(kind.shared and settings_of(runtime, name).enabled for name, kind in KINDS.items())


async def pass_on(runtime: Runtime, primer: Primer) -> None:
    """Brings the memories of the primer's tasks in step with it."""
    if not is_running(runtime):
        return
    memories = runtime.service(Memories)
    ids = list(dict.fromkeys(step.memory for step in reversed(primer.steps) if step.memory))
    tasks = await memories.store.get(ids)
    wanted = await _by_task(runtime, primer, tasks) if tasks and is_shared(runtime) else {}
    for task in tasks:
        old, new = _read(task), wanted.get(task.id)
        if old != new and (new or (old and old.branch == primer.branch)):
            await memories.store.write(
                lambda writer, one=task.id, new=new: writer.change(one, partial(_with, new))  # type: ignore[misc]
            )


async def left_since(runtime: Runtime, project: Project, own: Primer) -> list[Unfinished] | None:
    """None unless another of the user's machines has worked on the branch after this one."""
    if not (is_shared(runtime) and is_running(runtime)):
        return None
    reader, ours = runtime.service(Memories).store.reader, {step.memory for step in own.steps}
    found = [
        (task, left)
        for task in (await reader.run(rows.select, _AMONG_LATEST, [project.key])).values()
        if not (task.author or task.id in ours)
        if (left := _read(task)) and left.branch == own.branch
    ]
    if (latest := max((left.time for _, left in found), default=0)) <= _last_worked(own):
        return None
    lines = [
        Unfinished(
            task.id,
            time,
            asked,
            facts,
            machine=one_line(left.machine, _NAME_CHARS),
            origin=origin_of(task),
        )
        for task, left in found
        if left.time == latest
        for time, asked, facts in left.lines
    ]
    return sorted(lines, key=lambda line: line.time, reverse=True)[:_MOST_LINES]


async def _by_task(runtime: Runtime, primer: Primer, tasks: list[Memory]) -> dict[str, _LeftOff]:
    """A wrap-up's note and a chore have no memory, and go with the latest task's."""
    if not (time := _last_worked(primer)):
        return {}
    folder = (await runtime.service(Projects).known()).get(primer.project)
    last_commit = git_state.last_commit_time(folder, primer.branch) if folder else 0
    begin = partial(_LeftOff, socket.gethostname().partition(".")[0], primer.branch, time)
    latest, present = tasks[0].id, {task.id for task in tasks}
    wanted = {latest: begin([])}
    for line in unfinished_in(primer, last_commit, session=""):
        left = wanted.setdefault(line.memory if line.memory in present else latest, begin([]))
        left.lines.append((line.time, line.asked, line.facts))
    return wanted


def _last_worked(primer: Primer) -> float:
    """A mere question changes nothing of where work stopped."""
    times = [line.time for line in unfinished_in(primer, 0, session="")]
    return max([*times, primer.last_word.time if primer.last_word else 0])


def _read(task: Memory) -> _LeftOff | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(task.metadata.get(_KEY), _LeftOff)
    return None


def _with(left: _LeftOff | None, task: Memory) -> Memory:
    """An edit has copied the earlier one into the history."""
    metadata = _other_metadata(task)
    history = [replace(old, metadata=_other_metadata(old)) for old in task.history]
    if left:
        metadata[_KEY] = msgspec.to_builtins(left)
    return replace(task, metadata=metadata, history=history)


def _other_metadata(version: Memory | Revision) -> dict[str, Any]:
    return {key: value for key, value in version.metadata.items() if key != _KEY}
