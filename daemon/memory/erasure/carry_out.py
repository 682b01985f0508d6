"""A `forget` from its plan to its tombstones, and naming the copies that are not ours to erase."""

import asyncio
from collections.abc import Mapping

from claude_hooks.client import spool
from claude_hooks.client.common import install_record
from claude_hooks.daemon.core.kept_text import RemainingCopy
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.erasure import transcript_copies
from claude_hooks.daemon.memory.erasure.stores import MEMORIES, versions_of
from claude_hooks.daemon.memory.store import backups, pieces
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.presentation import keys_of
from claude_hooks.daemon.turns.forgetting.erasure import (
    ErasurePlan,
    Erasures,
    carry_out,
    every_store,
    make_plan,
)
from claude_hooks.daemon.turns.forgetting.log_store import read_open_turns
from claude_hooks.daemon.turns.forgetting.selection import Selection
from claude_hooks.daemon.turns.forgetting.stores import scrub
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.memory import rows
from claude_hooks.providers.memory.records import content_hash
from claude_hooks.providers.memory.tombstones import hash_mark, origin_mark, source_mark

_SETTLE_SECONDS = 5


async def settle_capture(runtime: Runtime, *, open_turns: bool) -> None:
    """Lets turns that are on their way arrive, so that they can be selected."""
    for _ in range(20 * _SETTLE_SECONDS):
        if not spool.waiting(runtime.state):
            break
        await asyncio.sleep(0.05)
    await runtime.jobs.catch_up(CAPTURE_JOB, _SETTLE_SECONDS)
    if open_turns:
        await read_open_turns(runtime)
        await runtime.jobs.catch_up(CAPTURE_JOB, _SETTLE_SECONDS)


async def preview(runtime: Runtime, selection: Selection) -> ErasurePlan:
    """The plan that `erase` would carry out now."""
    async with runtime.service(Erasures).lock, runtime.service(backups.Backups).lock:
        return await make_plan(runtime, selection, await every_store(runtime))


def memory_ids(plan: ErasurePlan) -> list[str]:
    return [str(piece.key) for store, piece in plan.pieces() if store is MEMORIES]


async def copies_foreseen(
    runtime: Runtime, plan: ErasurePlan, env: Mapping[str, str]
) -> list[RemainingCopy]:
    going = await versions_of(runtime, memory_ids(plan))
    given_to = await runtime.seen.holders(_seen_as(plan))
    environments = install_record.environments(runtime.state, env)
    transcripts = await asyncio.to_thread(
        transcript_copies.find, environments, plan, going, given_to
    )
    return [*plan.unread, *transcripts, *await users_own(runtime)]


def _seen_as(plan: ErasurePlan) -> list[str]:
    return [*plan.selection.names, *(key for one in memory_ids(plan) for key in keys_of(one))]


async def erase(
    runtime: Runtime, selection: Selection, env: Mapping[str, str] | None
) -> tuple[ErasurePlan, list[RemainingCopy]]:
    """Returns what was erased, and the copies that remain. `env` says where transcripts are."""
    stores = await every_store(runtime)
    async with runtime.service(Erasures).alone(), runtime.service(backups.Backups).lock:
        plan = await make_plan(runtime, selection, stores)
        ids = memory_ids(plan)
        gone = await versions_of(runtime, ids)
        copies = await _lay_tombstones(runtime, plan)  # first, so a crash leaves nothing unbarred
        copies += await carry_out(runtime, plan)
        given_to = await runtime.seen.holders(keys := _seen_as(plan))
        await runtime.seen.drop(keys)
        copies += await scrub(runtime.database)
    log.info("forget %d memories", len(ids))
    if env is not None:
        environments = install_record.environments(runtime.state, env)
        copies += await asyncio.to_thread(
            transcript_copies.find, environments, plan, gone, given_to
        )
        copies += await users_own(runtime)
    return plan, list(dict.fromkeys(copies))


async def _lay_tombstones(runtime: Runtime, plan: ErasurePlan) -> list[RemainingCopy]:
    """Returns the memories that keep the same text. It is then barred in its own project only."""
    memories, search = runtime.service(Memories), plan.selection.search
    turns = {piece.turn for _, piece in plan.pieces() if piece.turn}
    for memory in await versions_of(runtime, memory_ids(plan)):
        if memory.source in memory.sources:  # this machine's log may never have had a task's turns
            turns.update(memory.sources)
    marks = list(map(source_mark, turns))
    # A fork's transcript repeats a prompt's id.
    marks += [origin_mark(key) for turn in turns if len(key := turn.rpartition("/")[2]) >= 32]
    if search and search.session and not search.words:
        marks.append(origin_mark(search.session))

    texts = [rest.split(":", 1) for rest in pieces.after(pieces.TEXT_PREFIX, plan.selection.names)]
    condition = rows.with_hashes([digest for digest, _ in texts])
    holders, going = await memories.store.writer.run(rows.select, *condition), set(memory_ids(plan))
    twins = [one for one in holders.values() if one.id not in going]
    kept_in: dict[str, set[str]] = {}
    for twin in twins:
        kept_in.setdefault(content_hash(twin.text).hex(), set()).add(twin.project)
    for digest, project in texts:
        if digest not in kept_in:
            marks.append(hash_mark(digest))
        elif project not in kept_in[digest]:
            marks.append(hash_mark(digest, project))
    # On the writer's thread, where tombstones are also lifted.
    await memories.store.write(lambda _: memories.tombstones.add(marks))
    label = await runtime.service(Projects).labeller()
    return [
        RemainingCopy(f"memory {one.id}", f"the same text, in {label(one.project)}")
        for one in twins
    ]


async def users_own(runtime: Runtime) -> list[RemainingCopy]:
    copies = [
        RemainingCopy(str(path), "a backup of your own")
        for path in await backups.users_own(runtime)
    ]
    if exported := await runtime.service(Memories).store.setting("exported"):
        copies.append(RemainingCopy("your exports", f"the last was made on {exported}"))
    return copies
