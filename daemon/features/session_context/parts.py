"""What session context adds to the daemon."""

import os
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from ...claude import events
from ...core.commands import Caller, Command, Report, Tool
from ...core.feature import Check, Hook, Job, Listener, Parts
from ...core.host import Host
from ...core.runtime import Runtime
from ...services.memory.config import MemoryConfig
from ...turns.sighting import CAPTURE_JOB
from ...turns.signals import TurnImported, TurnSettled
from ...workspace.git import branch_of
from ...workspace.projects import Projects
from ...workspace.trust import is_trusted
from . import SessionContextConfig, git_state, primers, slots, starting, wrapups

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
        primers.load(runtime, meant, branch),
        primers.users_own(meant, caller.env, trusted=await is_trusted(runtime, meant.folder)),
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


PARTS = Parts(
    everyday={"primer": "Show where work stopped on this branch."},
    hooks=[
        Hook(events.SessionStart, starting.give_git),
        Hook(events.SessionStart, starting.give_primer),
        Hook(events.SessionStart, starting.give_notes),
        Hook(events.SessionStart, starting.mention_withheld),
        Hook(events.UserPromptSubmit, starting.give_late_git),
        Hook(events.PreCompact, wrapups.before_compaction, saves=True),
    ],
    commands=[
        Command("primer", show_primer),
        Command("wrapup", wrapups.wrapup),
        Command("slot list", slots.list_slots, tool=Tool("slot_list", ())),
        Command("slot get", slots.get, tool=Tool("slot_get", ("name", "global"))),
        Command(
            "slot append",
            slots.append,
            tool=Tool("slot_append", ("name", "text", "global"), "adds"),
        ),
        Command(
            "slot replace",
            slots.replace,
            tool=Tool("slot_replace", ("name", "text", "global"), "destroys"),
        ),
        Command(
            "slot delete", slots.delete, tool=Tool("slot_delete", ("name", "global"), "destroys")
        ),
    ],
    command_groups={"slot": "Keep small scratchpads that every session starts with."},
    jobs=[Job(wrapups.WRAPUP_JOB, str, wrapups.write_job)],
    listeners=[
        Listener(TurnSettled, primers.note_turn),
        Listener(TurnImported, primers.note_turn),
        Listener(TurnSettled, wrapups.follow_edit),
    ],
    stores=[primers.STORE, wrapups.STORE, slots.STORE],
    checks=_checks,
)
