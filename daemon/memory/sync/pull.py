"""Taking what other machines have changed in a shared store."""

import asyncio
from dataclasses import replace
from functools import partial

from claude_hooks.client.common.redact import MASK, mask_named
from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.links import Link
from claude_hooks.daemon.memory.erasure.carry_out import erase
from claude_hooks.daemon.memory.erasure.mask_secret import mask_as_elsewhere
from claude_hooks.daemon.memory.erasure.masked_memories import masked_memory, secrets_masked
from claude_hooks.daemon.memory.rules import attendance
from claude_hooks.daemon.memory.store.authors import Authors
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.sync.outbox import OnProgress, in_outbox, space_of
from claude_hooks.daemon.memory.text.presentation import keys_of
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.daemon.turns.forgetting.selection import Selection, memory_name
from claude_hooks.daemon.turns.forgetting.stores import text_in
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.backends import Page, Position, Shared, Space
from claude_hooks.providers.memory.changes import ChangeOutbox, Progress
from claude_hooks.providers.memory.project_limit import is_within
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.remote_changes import Receiver
from claude_hooks.providers.memory.writer import Writer


async def take(runtime: Runtime, link: Link, on_progress: OnProgress | None = None) -> int:
    """Returns how many changes there were."""
    backend, count = link.backend, 0
    assert isinstance(backend, Shared)
    while True:
        await runtime.jobs.give_way()
        async with link.lock:
            progress, space = (
                await in_outbox(runtime, link, ChangeOutbox.notice_limit),
                space_of(runtime),
            )
            position = Position(progress.epoch, progress.taken)
            async with asyncio.timeout(3 * link.settings.timeout):
                page = await backend.changes(position, space)
            if page.reached != position or progress.address != link.address:
                await in_outbox(runtime, link, partial(_notice_restart, link, page, progress))
                page = await _within_limit(runtime, link, page)
                await _erase_forgotten(runtime, link, page)
                await _mask_what_was_masked(runtime, page)
                # Under the lock, since an arrival lifts tombstones.
                async with runtime.service(Erasures).lock, attendance.arrival(runtime):
                    await _apply(runtime, link, page, space)
        count += len(page.changes)
        if on_progress:
            await on_progress(page.reached.number, page.head)
        if page.reached.number >= page.head:
            return count


def _notice_restart(link: Link, page: Page, progress: Progress, outbox: ChangeOutbox) -> None:
    """A store at the same address has been rebuilt. One at another is a stranger, or an old one."""
    if page.restarted:
        if page.identity != progress.identity:
            if progress.identity and progress.address != link.address:
                outbox.leave(progress.identity)
            outbox.return_to(page.identity)
        outbox.doubt_all()
        outbox.save(identity=page.identity, epoch=page.reached.epoch, taken=0)
    outbox.save(address=link.address)


async def _within_limit(runtime: Runtime, link: Link, page: Page) -> Page:
    """Nothing that happens there changes a project that stays at home."""
    if not link.limit:
        return page
    gone = {change.id: change.version for change in page.changes if not change.memory}
    holders = await runtime.service(Memories).store.heirs(list(gone)) if gone else []
    at_home = [one for one in holders if not is_within(link.limit, one.project)]
    spared = {version.id for one in at_home for version in one.versions()}

    def note(outbox: ChangeOutbox) -> None:
        for memory in (one for one in at_home if one.id in gone):
            outbox.keep_at_home(memory.id, gone[memory.id])

    await in_outbox(runtime, link, note)
    wanted = [
        change
        for change in page.changes
        if (
            is_within(link.limit, change.memory.project)
            if change.memory
            else change.id not in spared
        )
    ]
    return replace(page, changes=wanted)


async def _erase_forgotten(runtime: Runtime, link: Link, page: Page) -> None:
    """As thoroughly as if it had been asked for here."""
    asked = [change.id for change in page.changes if change.forgotten]
    ids = await in_outbox(runtime, link, lambda outbox: outbox.held(asked)) if asked else []
    holders = await runtime.service(Memories).store.heirs(ids) if ids else []
    if held := {one.id for holder in holders for one in holder.versions()}.intersection(ids):
        await erase(runtime, Selection(names=frozenset(map(memory_name, held))), None)


async def _mask_what_was_masked(runtime: Runtime, page: Page) -> None:
    """Before they arrive, or a merge would keep our text with the secret as an edit."""
    arrived = [one.memory for one in page.changes if one.memory and MASK in text_in(one.memory)]
    holders: dict[str, set[str]] = {}  # by secret
    for theirs in arrived:
        ids = [one.id for one in theirs.versions()]
        for ours in await runtime.service(Memories).store.heirs(ids):
            for secret in secrets_masked(ours, theirs):
                holders.setdefault(secret, set()).add(ours.id)
    for secret in sorted(holders, key=len, reverse=True):
        await mask_as_elsewhere(runtime, ExactText(secret), holders[secret])


async def _apply(runtime: Runtime, link: Link, page: Page, space: Space) -> None:
    memories, projects = runtime.service(Memories), runtime.service(Projects)
    arrived = [change.memory for change in page.changes if change.memory]

    user = await runtime.service(Authors).user()

    def admit(memory: Memory) -> Memory:
        memories.lift_tombstones(memory)  # to store a text on another machine is to say it anew
        return memories.without_forgotten_history(memory)

    def write(writer: Writer) -> set[tuple[str, str]]:
        receiver = Receiver(writer, link.name, admit, partial(masked_memory, mask_named))
        for change in page.changes:
            if change.memory:
                vectors = change.vectors if space == space_of(runtime) else None
                receiver.arrived(user.arriving(change.memory), change.version, vectors)
            else:
                receiver.gone(change.id, change.version, change.forgotten)
        outbox = ChangeOutbox(writer.connection, link.name)
        outbox.send_again(page.lost)
        outbox.save(taken=page.reached.number)
        return receiver.moves

    ours = {memory.id: memory.text for memory in await memories.store.get([m.id for m in arrived])}
    await projects.note({memory.project for memory in arrived} - {GLOBAL})
    for old, new in await memories.store.write(write):
        # The other machine has merged two projects. Without following, ours would seem emptied.
        if GLOBAL not in (old, new) and (await projects.named(new)).key != old:
            await projects.merge(old, (await projects.named(new)).key)
    if reworded := [one.id for one in arrived if ours.get(one.id, one.text) != one.text]:
        await runtime.seen.drop([key for one in reworded for key in keys_of(one)])
    if any(change.memory and change.vectors is None for change in page.changes):
        await memories.vectors.request()
