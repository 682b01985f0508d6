"""What a shared store got before it was limited to some projects, and taking that back."""

import asyncio
from functools import partial

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.links import Link
from claude_hooks.daemon.memory.sync.outbox import in_outbox, space_of
from claude_hooks.daemon.memory.sync.pull import take
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.backends import BehindError, Change, Position, Shared
from claude_hooks.providers.memory.changes import ChangeOutbox
from claude_hooks.providers.memory.project_limit import is_within


async def describe_limit(runtime: Runtime, link: Link) -> str:
    keys, said = [GLOBAL, *await runtime.service(Projects).known()], []
    for name in link.limit:
        is_known = any(is_within([name], key) for key in keys)
        said.append(name if is_known else f"{name} (which is not in `claude-hooks project list`)")
    description = f"only for {', '.join(said)}"
    beyond = await in_outbox(runtime, link, ChangeOutbox.beyond_limit)
    if count := sum(map(len, beyond.values())):
        command = f"claude-hooks memory migrate {link.name} sqlite --take-back"
        description += f"; it still holds {counted(count)} of other projects, until `{command}`"
    return description


async def taken_back(runtime: Runtime, caller: Caller, link: Link, *, ask: bool) -> Report:
    """As removals, not as forgettings: another machine keeps its turns and its backups."""
    if not link.limit:
        raise UserError(f"{link.name} is for every project; set providers.{link.name}.projects")
    if not link.stores:
        raise UserError(f'{link.name} is read-only; set its store_mode to "auto"')
    await take(runtime, link)
    beyond = await in_outbox(runtime, link, ChangeOutbox.beyond_limit)
    ids = [one for held in beyond.values() for one in held]
    if not ids:
        return Report(
            {"taken_back": 0}, f"{link.name} holds nothing of this machine's other projects."
        )
    listed = "".join(f"  {project}: {len(held):,}\n" for project, held in sorted(beyond.items()))
    question = (
        f"{listed}These stay here. They leave {link.name} and every machine that still shares"
        " their project. Take them back?"
    )
    if ask and not await caller.confirm(question, default=False):
        return Report({"taken_back": 0}, f"{listed}Nothing was taken back; --yes does it.", 1)
    for start in range(0, len(ids), link.kind.batch):
        while not await _remove(runtime, link, ids[start : start + link.kind.batch]):
            await take(runtime, link)
    await link.wake()
    return Report({"taken_back": len(ids)}, f"Took {counted(len(ids))} back from {link.name}.")


async def _remove(runtime: Runtime, link: Link, ids: list[str]) -> bool:
    """False if other machines' changes must be taken first."""
    backend = link.backend
    assert isinstance(backend, Shared)

    def removals(outbox: ChangeOutbox) -> list[Change]:
        copies = {one: outbox.copy_of(one) for one in ids}
        return [Change(one, None, version=copy.version + 1) for one, copy in copies.items() if copy]

    async with link.lock:
        changes = await in_outbox(runtime, link, removals)
        progress = await in_outbox(runtime, link, ChangeOutbox.progress)
        try:
            async with asyncio.timeout(link.settings.timeout + len(ids)):
                seen = Position(progress.epoch, progress.taken)
                await backend.commit(changes, space_of(runtime), seen)
        except BehindError:
            return False
        await in_outbox(runtime, link, partial(_note_removed, changes))
    return True


def _note_removed(changes: list[Change], outbox: ChangeOutbox) -> None:
    for change in changes:
        outbox.keep_at_home(change.id, change.version)
