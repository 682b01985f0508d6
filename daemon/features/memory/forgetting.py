"""`memory forget`: choosing what goes. `erasing` carries it out."""

import asyncio
import re
from collections.abc import Iterable
from typing import Annotated

import msgspec
from msgspec import Meta

from ....client.errors import UserError
from ....providers.memory import anchors
from ....providers.memory.records import Filter, Memory
from ....providers.memory.terms import is_unspaced, unaccented
from ....providers.memory.text import plain
from ...core.commands import Caller, Report
from ...core.runtime import Runtime
from ...services.memory.memories import Memories
from .commands import bare_id, fetch, line
from .erasing import Order, erase, settle_capture
from .keeping import global_source
from .presentation import counted
from .scope import Scope

_PREVIEWED = 20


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
    if ids:
        order = await _by_id(runtime, ids)
    else:
        everywhere = session and not whole
        projects = None if everywhere else await scope.keys(runtime, caller)
        order = await _by_selection(runtime, projects, query, session)
    await _add_dependants(runtime, order)
    if not ids and not yes and order.memories:
        return _preview(order)
    remaining = await erase(runtime, caller, order) if ids or yes else []
    lines = [f"Forgot {counted(len(order.memories))}." if order.memories else "No memory matches."]
    lines += ["Copies that could not be erased:"] * bool(remaining)
    lines += [f"  {copy.where}: {copy.what}" for copy in remaining]
    forgotten = [memory.id for memory in order.memories]
    return Report({"forgotten": forgotten, "copies": remaining}, "\n".join(lines))


async def _by_id(runtime: Runtime, ids: list[str]) -> Order:
    order = Order()
    for one in dict.fromkeys(map(bare_id, ids)):
        holder = await fetch(runtime, one, or_heir=True)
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
        folded = unaccented(text).casefold() if words else ""
        return all(word.search(folded) for word in words)

    def chosen(memories: Iterable[Memory]) -> list[Memory]:
        def is_selected(memory: Memory) -> bool:
            metadata = msgspec.json.encode(memory.metadata).decode() if memory.metadata else ""
            return selects(memory.project, memory.session, f"{plain(memory.text)} {metadata}")

        return [
            one
            for memory in memories
            for one in ([memory] if is_selected(memory) else filter(is_selected, _earlier(memory)))
        ]

    order = Order(selects=selects, session=None if query else session)
    async for page in runtime.service(Memories).store.pages(Filter(projects)):
        order.memories += await asyncio.to_thread(chosen, page.values())
    return order


def _word_pattern(word: str) -> re.Pattern[str]:
    escaped = re.escape(word)
    return re.compile(escaped if is_unspaced(word) else rf"(?<![^\W_]){escaped}(?![^\W_])")


def _earlier(memory: Memory) -> list[Memory]:
    """Its history, each text as the memory that it was."""
    return [old.as_memory(memory.project) for old in memory.history]


async def _add_dependants(runtime: Runtime, order: Order) -> None:
    """An entity takes its observations and relations along, and a turn its global preference."""
    store = runtime.service(Memories).store
    sources = [global_source(one.source) for one in order.versions() if one.source]
    more = await store.from_sources(sources)
    for memory in order.memories:
        if memory.type == "entity" and "entity" in memory.graph:
            more += await store.anchored([anchors.entity(memory.graph["entity"])], [memory.project])
    order.memories = list({memory.id: memory for memory in order.memories + more}.values())


def _preview(order: Order) -> Report:
    several = len({memory.project for memory in order.memories}) > 1
    lines = [line(memory, several) for memory in order.memories[:_PREVIEWED]]
    lines += ["…"] * (len(order.memories) > _PREVIEWED)
    lines.append(
        f"Nothing was erased. To forget {counted(len(order.memories))} for good, add --yes."
    )
    data = {"forgotten": [], "selected": [memory.id for memory in order.memories]}
    return Report(data, "\n".join(lines), 1)
