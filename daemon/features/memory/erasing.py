"""Erasing memories from every place that we keep them, and naming the places that we do not."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import apsw
import msgspec

from ....client import paths, spool
from ....providers.memory import snapshots
from ....providers.memory.records import Memory, Revision
from ....providers.memory.tombstones import origin_mark, source_mark, text_mark
from ...core.log import log
from ...core.runtime import UPGRADE_BACKUP, Runtime
from ...services.memory.ledger import Entry, Ledger
from ...services.memory.memories import Memories
from ...services.memory.moments import CAPTURE_JOB, Moment
from ...services.memory.presentation import keys_of
from ...services.memory.signals import Forgotten
from ...workspace.projects import Projects
from . import backups
from .backends.copies import withdraw
from .traces import Traces

_SETTLE_SECONDS = 5
_MOST_TRANSCRIPTS_NAMED = 20
_SHORTEST_CITED_ID, _MOST_CITED_IDS = 8, 20


class Order(msgspec.Struct):
    memories: list[Memory] = []
    archived: list[Memory] = []  # in backups only, and without ids
    others: list[str] = []  # what other features hold, a line each
    session: str | None = None  # if all of it is to go
    # Given a project, a session and text: whether turns that are not memories must go too.
    selects: Callable[[str, str | None, str], bool] = lambda *_: False

    def versions(self) -> Iterator[Memory | Revision]:
        return (one for memory in self.memories + self.archived for one in memory.versions())


class Copy(msgspec.Struct):
    where: str
    what: str


async def settle_capture(runtime: Runtime) -> None:
    """Lets turns that are on their way arrive, so that they can be selected."""
    for _ in range(20 * _SETTLE_SECONDS):
        if not spool.waiting(runtime.state):
            break
        await asyncio.sleep(0.05)
    await runtime.jobs.catch_up(CAPTURE_JOB, _SETTLE_SECONDS)


async def erase(runtime: Runtime, env: Mapping[str, str], order: Order) -> list[Copy]:
    """Returns the copies that remain. Tombstones come first, so a crash leaves nothing unbarred."""
    memories, ledger = runtime.service(Memories), Ledger(runtime.database)
    ids = {one.id for one in order.versions() if one.id}
    sources = {one.source for one in order.versions() if one.source}
    entries = [e for e in await ledger.all() if _is_meant(e, order, ids, sources)]
    sources |= {entry.source for entry in entries}
    marks, copies = await _text_marks(runtime, order, ids)
    marks += map(source_mark, sources)
    marks += [origin_mark(source.rpartition("/")[2]) for source in sources if _is_turn(source)]
    marks += [origin_mark(order.session)] if order.session else []
    await asyncio.to_thread(memories.tombstones.add, marks)

    await memories.erase(ids)
    for entry in entries:
        await ledger.remove(entry)
    await runtime.jobs.discard(CAPTURE_JOB, lambda payload: _is_doomed(payload, order, sources))
    sessions = {one.session for one in order.versions() if one.session}
    sessions |= {entry.session for entry in entries}
    sessions |= await runtime.seen.drop([key for one in ids for key in keys_of(one)])
    runtime.service(Traces).drop(
        lambda trace: (
            trace.session in sessions or order.selects(trace.project, trace.session, trace.prompt)
        )
    )
    forgotten = Forgotten(frozenset(ids), frozenset(sources), order.selects)
    for name in await runtime.tell(forgotten, even_if_off=True):
        copies.append(
            Copy(f"the {name} feature", "it failed to erase its own; see `claude-hooks problems`")
        )
    copies += [Copy(*one) for one in forgotten.remaining]
    (runtime.state.backups / UPGRADE_BACKUP).unlink(missing_ok=True)  # it holds recent turns
    log.info("forget %d memories", len(order.memories))
    for database in (memories.store.writer, runtime.database):
        if not await database.scrub():
            copies.append(Copy(f"{database.path}-wal", "a journal that another program has open"))
    if versions := list(order.versions()):
        copies += await _erase_from_backups(runtime, versions) + await _citations(memories, ids)
        copies += [Copy(*one) for one in await withdraw(runtime, versions)]
    return copies + await _out_of_reach(runtime, env, sessions) if versions or entries else copies


def _is_turn(source: str) -> bool:
    """Its last part is then a prompt's id, which a fork's transcript repeats."""
    return len(source.rpartition("/")[2]) >= 32


def _is_meant(entry: Entry, order: Order, ids: set[str], sources: set[str]) -> bool:
    if entry.source in sources or entry.memory in ids:
        return True
    turn = entry.turn
    if turn.remarks and order.selects(entry.project, entry.session, " ".join(turn.remarks)):
        return True  # these are not in its memory
    text = " ".join([*turn.prompts, *turn.replies, turn.progress, *turn.commands, *turn.errors])
    return not entry.memory and order.selects(entry.project, entry.session, text)


def _is_doomed(payload: bytes, order: Order, sources: set[str]) -> bool:
    moment = msgspec.json.decode(payload, type=Moment)
    if f"{moment.session}/{moment.prompt_id}" in sources:
        return True
    return bool(moment.text) and moment.session == order.session


async def _text_marks(
    runtime: Runtime, order: Order, ids: set[str]
) -> tuple[list[str], list[Copy]]:
    """A text is barred in every project, unless another still holds it."""
    texts = {
        (old.text, one.project) for one in order.memories + order.archived for old in one.versions()
    }
    others = await runtime.service(Memories).store.with_texts([text for text, _ in texts])
    kept = {text_mark(twin.text): twin for twin in others if twin.id not in ids}
    marks, copies, label = [], [], await runtime.service(Projects).labeller()
    for text, project in texts:
        twin = kept.get(text_mark(text))
        if twin:
            copies.append(Copy(f"memory {twin.id}", f"the same text, in {label(twin.project)}"))
        if not twin or twin.project != project:
            marks.append(text_mark(text, project if twin else ""))
    return marks, copies


async def _citations(memories: Memories, ids: set[str]) -> list[Copy]:
    """A turn in which the model quoted a memory mostly has its id too."""
    telling = sorted(one for one in ids if len(one) >= _SHORTEST_CITED_ID)[:_MOST_CITED_IDS]
    found = await memories.store.citing(telling) if telling else []
    return [Copy(f"memory {memory.id}", "it cites what was forgotten") for memory in found]


async def _erase_from_backups(runtime: Runtime, versions: list[Memory | Revision]) -> list[Copy]:
    copies, is_forgotten = [], runtime.service(Memories).is_forgotten
    async with runtime.service(backups.Backups).lock:
        for path in backups.daily(runtime):
            try:
                await asyncio.to_thread(snapshots.erase, path, versions, is_forgotten)
            except (apsw.Error, snapshots.SnapshotError) as error:
                copies.append(Copy(str(path), f"a backup that could not be changed ({error})"))
    return copies


async def _out_of_reach(runtime: Runtime, env: Mapping[str, str], sessions: set[str]) -> list[Copy]:
    def transcripts() -> list[Path]:
        found = (paths.claude_folder(env) / "projects").glob("*/*.jsonl")
        return sorted(path for path in found if path.stem in sessions)

    state, named = runtime.state, await asyncio.to_thread(transcripts)
    copies = [
        Copy(str(path), "Claude Code's transcript") for path in named[:_MOST_TRANSCRIPTS_NAMED]
    ]
    if more := named[_MOST_TRANSCRIPTS_NAMED:]:
        copies.append(Copy(str(more[0].parents[1]), f"{len(more)} more transcripts"))
    history = paths.claude_folder(env) / "history.jsonl"
    copies += [Copy(str(history), "Claude Code's prompt history")] * bool(
        named and history.exists()
    )
    aside = sorted(state.root.glob("*.set-aside-*[0-9]"))
    copies += [Copy(str(path), "a damaged database that was set aside") for path in aside]
    copies += [Copy(str(path), "a backup of your own") for path in await backups.users_own(runtime)]
    copies += [Copy(str(state.spool), "events not yet taken in")] * bool(spool.waiting(state))
    if exported := await runtime.service(Memories).store.setting("exported"):
        copies.append(Copy("your exports", f"the last was made on {exported}"))
    return copies
