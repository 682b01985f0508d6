"""`memory forget`: choosing what goes. `erasing` carries it out."""

import asyncio
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Annotated

import apsw
import msgspec
from msgspec import Meta

from ....client.errors import UserError
from ....providers.lazy_regex import lazy_regex
from ....providers.memory import anchors, snapshots
from ....providers.memory.records import Filter, Memory
from ....providers.memory.terms import is_unspaced, unaccented
from ....providers.memory.text import plain
from ...core.commands import Caller, Report
from ...core.runtime import Runtime
from ...services.backends.fanout import Fanout
from ...services.backends.searching import search_everywhere
from ...services.memory.ledger import Ledger
from ...services.memory.memories import Memories
from ...services.memory.presentation import counted
from ...services.memory.scope import Scope
from ...services.memory.signals import Selecting
from ...workspace.projects import GLOBAL, Projects
from . import backups
from .commands import bare_id, fetch_for, line, project_labels
from .erasing import Order, erase, settle_capture
from .keeping import global_source

_PREVIEWED, _SOUGHT_ELSEWHERE = 20, 200
_HUMP = lazy_regex("(?<=[a-z])(?=[A-Z])")


async def forget(
    runtime: Runtime,
    caller: Caller,
    ids: Annotated[list[str], Meta(title="ID", description="The memories to erase.")] = [],
    *,
    query: Annotated[
        str | None, Meta(title="WORDS", description="Every memory that holds all of these words.")
    ] = None,
    session: Annotated[str | None, Meta(title="ID", description="All from this session.")] = None,
    yes: Annotated[
        bool, Meta(description="Erase what a query, session or project selects.")
    ] = False,
    scope: Scope,
) -> Report:
    """Erase memories for good, by id, query, session or project.

    Use it only when the user asks.
    """
    whole = bool(scope.project or scope.global_ or scope.all)
    if ids and (query is not None or session is not None):
        raise UserError("give ids, or --query or --session, not both")
    if not (ids or whole or query or session) or "" in (query and query.strip(), session):
        raise UserError("say what to forget: ids, --query, --session, --project, --global or --all")
    await settle_capture(runtime)
    projects = None
    if ids:
        order = await _by_id(runtime, caller, ids)
    else:
        if whole:
            projects = await scope.keys(runtime, caller)
        elif not session:
            projects = await scope.keys_to_search(runtime, caller)
        session = session and await _whole_session_id(runtime, session)
        order = await _by_selection(runtime, projects, query, session)
    await _add_dependants(runtime, order)
    if not ids:
        listed = frozenset(one.source or "" for one in order.versions())
        await runtime.tell(Selecting(order.selects, listed, order.others), even_if_off=True)
    if not ids and not yes and (order.memories or order.archived or order.others):
        return await _preview(runtime, order)
    remaining = await erase(runtime, caller.env, order) if ids or yes else []
    if order.memories or order.archived or order.others:
        lines = [f"Forgot {_amount(order)}."]
    else:
        named = " or ".join(map(await runtime.service(Projects).labeller(), projects or ()))
        where = f" in {named}; --all covers every project" if named else ""
        lines = [f"No memory matches{where}."]
    lines += ["Copies that could not be erased:"] * bool(remaining)
    lines += [f"  {copy.where}: {copy.what}" for copy in remaining]
    forgotten = [memory.id for memory in order.memories]
    return Report({"forgotten": forgotten, "copies": remaining}, "\n".join(lines))


async def _whole_session_id(runtime: Runtime, given: str) -> str:
    """The log shows the first eight characters."""
    if not re.fullmatch("[0-9a-f]{8}", given):
        return given
    found = await Ledger(runtime.database).sessions_starting(given)
    return found[0] if len(found) == 1 else given


async def _by_id(runtime: Runtime, caller: Caller, ids: list[str]) -> Order:
    order = Order()
    for one in dict.fromkeys(map(bare_id, ids)):
        holder = await fetch_for(runtime, caller, one)
        order.memories += [m for m in (holder, *_earlier(holder)) if m.id == one]
    return order


async def _by_selection(
    runtime: Runtime, projects: tuple[str, ...] | None, query: str | None, session: str | None
) -> Order:
    """By exact words, not by likeness: what is erased for good must be predictable."""
    words = [_word_pattern(word) for word in unaccented(query or "").casefold().split()]

    def selects(project: str, in_session: str | None, text: str) -> bool:
        if (projects is not None and project not in projects) or session not in (None, in_session):
            return False
        folded = unaccented(f"{text} {_HUMP.sub(' ', text)}").casefold() if words else ""
        return all(word.search(folded) for word in words)

    def chosen(memories: Iterable[Memory]) -> list[Memory]:
        def is_selected(memory: Memory) -> bool:
            metadata = msgspec.json.encode(memory.metadata).decode() if memory.metadata else ""
            text = " ".join([plain(memory.text), metadata, *memory.tags, *memory.files])
            return selects(memory.project, memory.session, text)

        return [
            one
            for memory in memories
            for one in ([memory] if is_selected(memory) else filter(is_selected, _earlier(memory)))
        ]

    order = Order(selects=selects, session=None if query else session)
    async for page in runtime.service(Memories).store.pages(Filter(projects)):
        order.memories += await asyncio.to_thread(chosen, page.values())
    if query and (fanout := runtime.service(Fanout)).searched():
        hits = (await search_everywhere(runtime, query, Filter(projects), _SOUGHT_ELSEWHERE)).hits
        order.memories += chosen(hit.memory for hit in hits if hit.memory.id in fanout.seen)
    order.archived = await _only_in_backups(runtime, order, chosen)
    return order


async def _only_in_backups(
    runtime: Runtime, order: Order, chosen: Callable[[Iterable[Memory]], list[Memory]]
) -> list[Memory]:
    """Their ids and turns may by now belong to memories that stay, so those are left off."""
    found: dict[str, Memory] = {}
    for path in backups.daily(runtime):
        with suppress(apsw.Error, snapshots.SnapshotError):  # `erase` names such a backup
            selected = await asyncio.to_thread(snapshots.select, path, chosen)
            found |= {one.text: one for m in selected for one in (m, *_earlier(m))}
    for version in order.versions():
        found.pop(version.text, None)
    store = runtime.service(Memories).store
    for memory in await store.with_texts(list(found)):
        if memory.text in found and found[memory.text].project == memory.project:
            del found[memory.text]  # it was selected by something that it no longer has
    live = {m.source for m in await store.from_sources([m.source or "" for m in found.values()])}
    return [
        msgspec.structs.replace(m, id="", history=[], source=None if m.source in live else m.source)
        for m in found.values()
    ]


def _word_pattern(word: str) -> re.Pattern[str]:
    escaped = re.escape(word)
    return re.compile(escaped if is_unspaced(word) else rf"(?<![^\W_]){escaped}(?![^\W_])")


def _earlier(memory: Memory) -> list[Memory]:
    """Its history, each text as the memory that it was."""
    return [old.as_memory(memory.project) for old in memory.history]


async def _add_dependants(runtime: Runtime, order: Order) -> None:
    """An entity takes its observations and relations along, and a turn what was made of it."""
    store = runtime.service(Memories).store
    sources = [global_source(one.source) for one in order.versions() if one.source]
    more = await store.from_sources(sources)
    origins = [anchors.derived_from(one.source) for one in order.versions() if one.source]
    more += await store.anchored(origins, None)
    for memory in order.memories:
        if memory.type == "entity" and "entity" in memory.graph:
            rows = await store.anchored([anchors.entity(memory.graph["entity"])], None)
            # A global entity serves every project that has none of that name.
            served = {row.project for row in rows if memory.project == GLOBAL}
            served -= {row.project for row in rows if row.type == "entity"}
            more += [row for row in rows if row.project in (memory.project, *served)]
    order.memories = list({memory.id: memory for memory in order.memories + more}.values())


def _amount(order: Order) -> str:
    archived = f", and {len(order.archived):,} that only backups hold" if order.archived else ""
    others = f", and {len(order.others):,} parts of conversations or slots" if order.others else ""
    return counted(len(order.memories)) + archived + others


async def _preview(runtime: Runtime, order: Order) -> Report:
    selected = order.memories + order.archived
    label = await project_labels(runtime, len({memory.project for memory in selected}) > 1)
    lines = [
        line(one, label).replace("[]", "[in a backup]", not one.id) for one in selected[:_PREVIEWED]
    ]
    lines += order.others[:_PREVIEWED]
    lines += ["…"] * (max(len(selected), len(order.others)) > _PREVIEWED)
    lines.append(f"Nothing was erased. Add --yes to forget for good: {_amount(order)}.")
    data = {"forgotten": [], "selected": [memory.id for memory in order.memories]}
    return Report(data, "\n".join(lines), 1)
