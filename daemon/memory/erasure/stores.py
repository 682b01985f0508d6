"""The memory feature's own stores, as `forget` sees them."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import apsw

from claude_hooks.client.common.redact import redact_within
from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import Hint, Masked, Piece, RemainingCopy, Store
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.fanout import Fanout
from claude_hooks.daemon.memory.erasure.backend_copies import withdraw
from claude_hooks.daemon.memory.erasure.masked_memories import masked_memory
from claude_hooks.daemon.memory.recall.traces import SUBJECT_CHARS, Traces
from claude_hooks.daemon.memory.rules.notices import Notices
from claude_hooks.daemon.memory.store import backups, pieces
from claude_hooks.daemon.memory.store.memories import DATABASE_NAME, Memories
from claude_hooks.daemon.turns.forgetting import log_store
from claude_hooks.daemon.turns.forgetting.selection import any_turn_of
from claude_hooks.daemon.turns.forgetting.stores import Held, scrub
from claude_hooks.daemon.turns.hook_report import HeldTexts
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.memory import anchors, rows, snapshots
from claude_hooks.providers.memory.records import Memory, Revision, content_hash
from claude_hooks.providers.memory.tombstones import hash_mark, text_mark
from claude_hooks.providers.memory.writer import Writer

_SHORTEST_CITED_ID, _PAGE = 8, 500
_FROM_NOTES = "note:"  # how their sources begin
_BACKUP_FAULTS = (apsw.Error, snapshots.SnapshotError, OSError)


def entity_name(entity: str, project: str) -> str:
    return f"{anchors.entity(entity)}\0{project}"


class MemoryStore:
    """With the memories that were found in other back ends, and are stored only there."""

    label, places = "memories", ("memory.db:*", "backups/pgvector-*.zip")  # `withdraw` names those

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        store, projects = runtime.service(Memories).store, runtime.service(Projects)
        aliases = {key: (await projects.named(key)).aliases for key in list(store.sizes)}
        async for page in pieces.memories_for(store, hint):
            yield await asyncio.to_thread(list, _pieces_of(page, aliases))
        yield list(_pieces_of(list(runtime.service(Fanout).seen.values()), aliases))

    async def remove(self, runtime: Runtime, chosen: Sequence[Piece]) -> list[RemainingCopy]:
        memories, ids = runtime.service(Memories), [str(piece.key) for piece in chosen]
        gone = await versions_of(runtime, ids)
        await memories.erase(ids)
        copies = await scrub(memories.store.writer)
        if not gone:
            return copies
        # A turn in which the model quoted a memory mostly has its id too.
        for memory in await memories.store.citing([i for i in ids if len(i) >= _SHORTEST_CITED_ID]):
            copies.append(RemainingCopy(f"memory {memory.id}", "it cites what was forgotten"))
        return copies + [RemainingCopy(*one) for one in await withdraw(runtime, gone)]

    async def mask(self, runtime: Runtime, chosen: Sequence[Piece], secret: ExactText) -> Masked:
        memories, ids = runtime.service(Memories), [str(piece.key) for piece in chosen]
        old, holders = await versions_of(runtime, ids), await memories.store.heirs(ids)
        # So that a backup of the user's own cannot bring the old text back.
        marks = [text_mark(one.text) for one in old if secret.is_in(one.text)]

        def write(writer: Writer) -> None:
            memories.tombstones.add(marks)
            writer.rewrite([one.id for one in holders], partial(masked_memory, secret.masked))

        await memories.store.write(write)
        await memories.vectors.request()
        copies = await withdraw(runtime, [*old, *holders]) if old else []
        if any((one.source or "").startswith(_FROM_NOTES) for one in old):
            copies.append(("your notes", "the files from which these memories were read"))
        return Masked(copies=[RemainingCopy(*one) for one in copies])


async def versions_of(runtime: Runtime, ids: list[str]) -> list[Memory]:
    """Each id's text as a memory, be it a present one, one in a history or one from elsewhere."""
    found = dict(runtime.service(Fanout).seen)
    for holder in await runtime.service(Memories).store.heirs(ids):
        found |= {old.id: old.as_memory(holder.project) for old in holder.history}
        found[holder.id] = holder
    return [found[one] for one in ids if one in found]


def _pieces_of(memories: list[Memory], aliases: dict[str, tuple[str, ...]]) -> Iterator[Piece]:
    entities = {
        entity_name(one.graph.get("entity", ""), one.project)
        for one in memories
        if one.type == "entity"
    }
    for memory in memories:
        for piece, version in zip(pieces.pieces_of(memory), memory.versions(), strict=True):
            # A backup may hold it under an earlier key of its project.
            earlier = [pieces.text_name(version.text, k) for k in aliases.get(memory.project, ())]
            piece.names = [*piece.names, *earlier]
            if version is memory and memory.graph:
                _link_in_graph(piece, memory, entities)
            yield piece


def _link_in_graph(piece: Piece, memory: Memory, entities: set[str]) -> None:
    """An entity takes its observations and relations along."""
    ends = [memory.graph[end] for end in ("entity", "target") if end in memory.graph]
    if memory.type != "entity":
        for end in ends:
            own = entity_name(end, memory.project)
            # A global entity serves every project that has none of that name.
            served_by = [own] if own in entities else [own, entity_name(end, GLOBAL)]
            piece.sources = [*piece.sources, *served_by]
    elif anchors.DERIVED_FROM not in memory.metadata:
        # One that a turn brought up goes with that turn, and leaves what others said of it.
        piece.names = [*piece.names, *(entity_name(end, memory.project) for end in ends)]


class BackupStore:
    """The daily backups. A text that several of them hold is one piece."""

    label, places = "backups", ("backups/memory-*.db",)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        def next_page(pages: Iterator[list[Memory]]) -> list[Piece]:
            return [piece for one in next(pages, ()) for piece in pieces.former_pieces_of(one)]

        for path in backups.daily(runtime):
            pages = snapshots.pages(path, *pieces.condition_for(hint))
            try:
                while page := await asyncio.to_thread(next_page, pages):
                    yield page
            except _BACKUP_FAULTS:
                continue  # `remove` names it

    async def remove(self, runtime: Runtime, chosen: Sequence[Piece]) -> list[RemainingCopy]:
        keys = {piece.key for piece in chosen}
        holders = pieces.condition_for(Hint(names=frozenset(n for p in chosen for n in p.names)))

        def is_chosen(version: Memory | Revision) -> bool:
            return pieces.former_key(version) in keys

        def erase(path: Path) -> list[RemainingCopy]:
            try:
                snapshots.erase(path, holders, is_chosen)
            except _BACKUP_FAULTS as error:
                return [_unchanged(path, error)]
            return []

        paths = backups.daily(runtime)
        return [copy for path in paths for copy in await asyncio.to_thread(erase, path)]

    async def mask(self, runtime: Runtime, chosen: Sequence[Piece], secret: ExactText) -> Masked:
        holders = pieces.condition_for(Hint(names=frozenset(n for p in chosen for n in p.names)))
        how, copies = partial(masked_memory, secret.masked), []
        for path in backups.daily(runtime):
            try:
                await asyncio.to_thread(snapshots.rewrite, path, holders, how)
            except _BACKUP_FAULTS as error:
                copies.append(_unchanged(path, error))
        return Masked(copies=copies)


def _unchanged(backup: Path, error: Exception) -> RemainingCopy:
    return RemainingCopy(str(backup), f"a backup that could not be changed ({error})")


class SetAsideStore:
    """What can be read of a damaged database. Its tombstones keep it from being salvaged."""

    label, places = "damaged databases, where it is only barred", (f"{DATABASE_NAME}.set-aside-*",)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        def next_page(readable: Iterator[Memory]) -> list[Piece]:
            return [p for one in islice(readable, _PAGE) for p in pieces.former_pieces_of(one)]

        if hint.names is not None:
            return  # what has a name elsewhere gets its tombstone there
        memories = runtime.service(Memories)
        for path in backups.set_aside(runtime):
            with (
                TemporaryDirectory(prefix=backups.RESTORING_PREFIX, dir=path.parent) as folder,
                closing(snapshots.salvage(path, Path(folder, DATABASE_NAME))) as readable,
                suppress(*_BACKUP_FAULTS),  # then nothing can be salvaged either
            ):
                unbarred = (one for one in readable if not memories.is_forgotten(one, one.project))
                while page := await asyncio.to_thread(next_page, unbarred):
                    yield page

    async def remove(self, runtime: Runtime, chosen: Sequence[Piece]) -> list[RemainingCopy]:
        return []  # the file is named along with the other databases that were set aside

    async def mask(self, runtime: Runtime, chosen: Sequence[Piece], secret: ExactText) -> Masked:
        """It is never written to, so its texts are barred, unless one is still a memory's."""
        memories = runtime.service(Memories)
        names = pieces.after(pieces.TEXT_PREFIX, (name for one in chosen for name in one.names))
        hashes = {name.partition(":")[0] for name in names}

        def bar(writer: Writer) -> None:
            kept = rows.select(writer.connection, *rows.with_hashes([*hashes])).values()
            unused = hashes - {content_hash(one.text).hex() for one in kept}
            memories.tombstones.add(map(hash_mark, unused))

        await memories.store.write(bar)
        return Masked(left=chosen)


class TraceStore:
    """They hold no words, so they go only with a whole session or project."""

    label, places = "traces", ("state.db:traces",)

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        if hint.names is None:
            places = await runtime.service(Traces).places()
            yield [Piece(key=one, text="", project=one[0], session=one[1]) for one in places]

    async def remove(self, runtime: Runtime, chosen: Sequence[Piece]) -> list[RemainingCopy]:
        if chosen:
            await runtime.service(Traces).remove([cast(tuple[str, str], one.key) for one in chosen])
        return []


def _subjects(runtime: Runtime) -> Iterator[Piece]:
    for trace in runtime.service(Traces).recent:
        if trace.search and trace.search.subject:
            yield Piece(
                key=(trace.session, trace.time),
                text=redact_within(trace.search.subject, SUBJECT_CHARS),
                project=trace.project,
                session=trace.session,
                sources=[any_turn_of(trace.session)],
            )


def _drop_subjects(runtime: Runtime, keys: set[object]) -> None:
    for trace in runtime.service(Traces).recent:
        if trace.search and (trace.session, trace.time) in keys:
            trace.search.subject = ""


class _UnredactedTexts:
    """What the daemon holds as it came, and redacts only when it stores or shows it."""

    label, places = "held prompts", ()

    async def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        yield []

    async def remove(self, runtime: Runtime, chosen: Sequence[Piece]) -> list[RemainingCopy]:
        return []

    async def mask(self, runtime: Runtime, chosen: Sequence[Piece], secret: ExactText) -> Masked:
        for trace in runtime.service(Traces).recent:
            if trace.search:
                trace.search.subject = secret.masked(trace.search.subject)
        held, ended = runtime.service(HeldTexts), runtime.service(Notices).last_words
        held.update({key: secret.masked(text) for key, text in held.items()})
        ended.update({rule: secret.masked(text) for rule, text in ended.items()})
        return Masked()


MEMORIES, BACKUPS = MemoryStore(), BackupStore()
STORES: tuple[Store, ...] = (
    MEMORIES,
    *log_store.STORES,
    BACKUPS,
    SetAsideStore(),
    Held("those sessions' prompts in `why`", _subjects, _drop_subjects),
    _UnredactedTexts(),
    TraceStore(),
)
