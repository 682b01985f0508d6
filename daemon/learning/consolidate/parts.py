"""`claude-hooks consolidate`, and its jobs."""

import asyncio
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Job, Listener, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.learning.consolidate import ConsolidateConfig, expiry, journal
from claude_hooks.daemon.learning.consolidate.plan import ConsolidationPlan, make_plan, summarise
from claude_hooks.daemon.memory.store.memories import Memories, required
from claude_hooks.daemon.memory.store.pieces import former_pieces_of
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.memory.text import presentation
from claude_hooks.daemon.memory.text.gists import gist
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.turns.signals import SessionSettled
from claude_hooks.providers.memory.records import Memory

CONSOLIDATE_JOB = "consolidate"

_MOST_SHOWN = 20


class OneRun(asyncio.Lock):
    def __init__(self, _: Runtime) -> None:
        super().__init__()


async def consolidate(
    runtime: Runtime,
    caller: Caller,
    *,
    dry_run: Annotated[bool, Meta(description="Only show what would change.")] = False,
    undo: Annotated[bool, Meta(description="Take back the project's last run.")] = False,
    use_model: Annotated[bool, Meta(description="Have the chat model do the shortening.")] = False,
    place: Place,
) -> Report:
    """Merge duplicates, compress old turns and prune stale ones."""
    project = await required(runtime).project_named(await place.key(runtime, caller))
    if undo and dry_run:
        raise UserError("give --undo or --dry-run, not both")
    if undo:
        async with runtime.service(OneRun), runtime.service(Erasures).lock:
            count = await journal.undo(runtime, (project.key, *project.aliases))
        return Report({"restored": count}, f"Restored {presentation.counted(count)}.")
    plan = await _run(runtime, project.key, dry_run=dry_run, use_model=use_model, background=False)
    if plan.unfaithful:
        await caller.note(
            f"{plan.unfaithful} of the model's summaries strayed from their turns,"
            " which were cut to their question and finding instead."
        )
    sorts = {
        "merged": [goes for _, goes in plan.merges],
        "compressed": [one for one, _ in plan.shortened],
        "pruned": plan.pruned,
    }
    lines = [_line(sort, one) for sort, found in sorts.items() for one in found[:_MOST_SHOWN]]
    counts = ", ".join(f"{len(found):,} {sort}" for sort, found in sorts.items())
    ending = (
        "Nothing was changed."
        if dry_run or not lines
        else "`claude-hooks consolidate --undo` takes it back."
    )
    data = {sort: [one.id for one in found] for sort, found in sorts.items()}
    return Report(
        data | {"dry_run": dry_run},
        "\n".join([*lines, f"{'Would be: ' if dry_run else ''}{counts}. {ending}"]),
    )


async def _run(
    runtime: Runtime, project: str, *, dry_run: bool, use_model: bool, background: bool
) -> ConsolidationPlan:
    erasures = runtime.service(Erasures)
    async with runtime.service(OneRun):
        watch = erasures.watch()
        plan = await make_plan(runtime, project)
        if not dry_run:
            if use_model or runtime.config[ConsolidateConfig].use_model:
                await summarise(runtime, plan, background=background)
            async with erasures.lock:
                pieces = (
                    piece for one in journal.touched_by(plan) for piece in former_pieces_of(one)
                )
                if watch.selections and any(map(watch.has_forgotten, pieces)):
                    raise UserError("some of these memories were forgotten meanwhile; run it again")
                await journal.carry_out(runtime, project, plan)
    return plan


def _line(sort: str, memory: Memory) -> str:
    return f"{sort:<10} [{memory.id}] {memory.time:%Y-%m-%d} {gist(memory, 100)}"


async def _count_session(runtime: Runtime, signal: SessionSettled) -> None:
    every = runtime.config[ConsolidateConfig].every_sessions
    for turn in await TurnLog(runtime.database).latest(signal.session, 1) if every else ():
        store, name = runtime.service(Memories).store, f"sessions:{turn.project}"
        count = (int(await store.setting(name) or 0) + 1) % every
        await store.set_setting(name, count)
        if not count:
            await runtime.jobs.add(CONSOLIDATE_JOB, turn.project, key=turn.project)


async def _job(runtime: Runtime, project: str) -> None:
    key = (await required(runtime).project_named(project)).key
    await _run(runtime, key, dry_run=False, use_model=False, background=True)


async def _start(runtime: Runtime) -> None:
    await runtime.jobs.add(expiry.EXPIRE_JOB, None, key="")


PARTS = Parts(
    commands=[Command("consolidate", consolidate)],
    jobs=[Job(CONSOLIDATE_JOB, str, _job, long=True), Job(expiry.EXPIRE_JOB, None, expiry.expire)],
    listeners=[Listener(SessionSettled, _count_session)],
    stores=[journal.STORE],
    start=_start,
)
