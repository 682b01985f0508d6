"""What session context adds to the daemon."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.commands import Caller, Command, Report, Tool, Workplace
from claude_hooks.daemon.core.feature import Check, Hook, Job, Listener, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.continuity.session_context import (
    SessionContextConfig,
    git_state,
    primer_files,
    slots,
    start,
    wrapups,
)
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB
from claude_hooks.daemon.turns.signals import TurnSettled, TurnsImported
from claude_hooks.daemon.workspace.git import branch_of
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.daemon.workspace.trust import is_trusted

_SETTLE_SECONDS = 5


async def show_primer(
    runtime: Runtime,
    caller: Caller,
    *,
    branch: Annotated[str | None, Meta(description="Another than the present one.")] = None,
    project: Annotated[str | None, Meta(title="DIR", description="Another project.")] = None,
) -> Report:
    """Print what was done on this branch, the next step and the blockers."""
    await runtime.jobs.catch_up(CAPTURE_JOB, _SETTLE_SECONDS)
    meant = await runtime.service(Projects).meant_by(caller, project)
    if branch is None:
        branch = await branch_of(runtime, meant.folder, caller.env)
    primer, own = (
        primer_files.load(runtime, meant, branch),
        primer_files.users_own(meant, caller.env, trusted=await is_trusted(runtime, meant.folder)),
    )
    last_commit = git_state.last_commit_time(meant.folder, branch)
    text = (
        primer.markdown(meant.name, last_commit)
        if primer.steps or primer.note
        else "No turn has been stored here yet.\n"
    )
    data = {"branch": branch, "next": primer.next_steps, "blockers": primer.blockers(last_commit)}
    whole = text + (f"\nYour own, from {own[0]}:\n{own[1]}" if own else "")
    return Report(data | {"done": list(map(str, primer.work)), "text": whole}, whole.rstrip())


def _checks(host: Host) -> Iterator[Check]:
    memory, folder = host.config[MemoryConfig], host.state.root / "projects"
    if folder.exists() and not os.access(folder, os.W_OK | os.X_OK):
        yield Check("primers", f"{folder} cannot be written", "make it yours")
    elif host.config[SessionContextConfig].primer and not (memory.enabled and memory.capture):
        yield Check("primers", "none is written while memory captures nothing")
    else:
        yield Check("primers", f"{len(list(folder.glob('*/primers/*.json')))} in {folder}")


def _has_slots(place: Workplace) -> bool:
    return any(place.state.root.glob("projects/*/slots/[!.]*.md"))


_slot_tool = partial(Tool, in_use=_has_slots, wording={"global": "Every project's.", "text": ""})

PARTS = Parts(
    everyday={"primer": "Show where work stopped on this branch."},
    hooks=[
        Hook(events.SessionStart, start.give_git, first=True),
        Hook(events.SessionStart, start.give_primer),
        Hook(events.SessionStart, start.give_notes),
        Hook(events.SessionStart, start.mention_withheld),
        Hook(events.UserPromptSubmit, start.give_late_git),
        Hook(events.PreCompact, wrapups.before_compaction, saves=True),
    ],
    commands=[
        Command("primer", show_primer),
        Command("wrapup", wrapups.wrapup),
        Command("slot list", slots.list_slots, tool=_slot_tool("slot_list", ())),
        Command("slot get", slots.get, tool=_slot_tool("slot_get", ("name", "global"))),
        Command(
            "slot append",
            slots.append,
            tool=_slot_tool("slot_append", ("name", "text", "global"), "adds"),
        ),
        Command(
            "slot replace",
            slots.replace,
            tool=_slot_tool("slot_replace", ("name", "text", "global"), "destroys"),
        ),
        Command(
            "slot delete",
            slots.delete,
            tool=_slot_tool("slot_delete", ("name", "global"), "destroys"),
        ),
    ],
    command_groups={"slot": "Keep small scratchpads that every session starts with."},
    jobs=[
        Job(wrapups.WRAPUP_JOB, str, wrapups.write_job),
        Job(primer_files.SHARE_JOB, str, primer_files.share_job),
    ],
    listeners=[
        Listener(TurnSettled, primer_files.note_turn),
        Listener(TurnsImported, primer_files.note_imported),
        Listener(TurnSettled, wrapups.follow_edit),
    ],
    stores=[primer_files.STORE, wrapups.STORE, slots.STORE],
    start=primer_files.share_all,
    checks=_checks,
)
