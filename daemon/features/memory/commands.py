"""The everyday `memory` commands."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from ....client.errors import UserError
from ....providers.memory.records import Filter, Memory
from ...core.commands import Caller, Report
from ...core.log import log
from ...core.runtime import Runtime
from ...services.memory.memories import Memories
from . import presentation
from .intake import accepted_text
from .ledger import Ledger
from .scope import Place, Scope
from .session import counted

Id = Annotated[str, Meta(description="A memory's id, as shown in brackets.")]
_LINE_CHARS = 160


async def add(
    runtime: Runtime,
    caller: Caller,
    text: Annotated[str, Meta(description="What to remember.")],
    *,
    place: Place,
) -> Report:
    """Remember something."""
    memories = runtime.service(Memories)
    memory = Memory(text=accepted_text(text), project=await place.key(runtime, caller))
    (stored,) = await memories.put([(memory, None)])
    log.info("store %s %s project=%s", *stored, memory.project)
    redactions = " Secrets in it were redacted." if memory.text != text else ""
    verb = "Already stored as" if stored.outcome == "known" else "Stored as"
    return Report(await fetch(runtime, stored.id), f"{verb} {stored.id}.{redactions}")


async def search(
    runtime: Runtime,
    caller: Caller,
    query: Annotated[str, Meta(description="Plain words; nothing in it is syntax.")],
    *,
    k: Annotated[int, Meta(ge=1, le=1000, title="N", description="How many to show.")] = 5,
    scope: Scope,
) -> Report:
    """Find memories by meaning and keyword, best first."""
    if not query.strip():
        raise UserError("the query is empty; `claude-hooks memory list` shows the newest")
    memories = runtime.service(Memories)
    wanted = Filter(await scope.keys_to_search(runtime, caller))
    await memories.ready()
    results = await memories.search(memories.ask(query), wanted, k)
    data = [msgspec.to_builtins(h.memory) | {"score": round(h.score, 3)} for h in results.hits]
    lines = [_line(h.memory, scope, results.term_weights, h.passage) for h in results.hits]
    return Report(data, "\n".join(lines) or "Nothing found.")


async def list_newest(
    runtime: Runtime,
    caller: Caller,
    *,
    n: Annotated[int, Meta(ge=0, description="Only the newest N.")] = 0,
    scope: Scope,
) -> Report:
    """List memories, newest first."""
    wanted = Filter(await scope.keys(runtime, caller))
    found = await runtime.service(Memories).store.newest(wanted, n or -1)
    if caller.wants_json:
        return Report(found)
    return Report(None, "\n".join(_line(memory, scope) for memory in found) or "No memories here.")


async def show(runtime: Runtime, caller: Caller, id: Id, *, scope: Scope) -> Report:
    """Print one memory in full. An id is found in any project."""
    memory = await fetch(runtime, id)
    facts: dict[str, Any] = {
        "Id": memory.id,
        "Project": memory.project,
        "Time": f"{memory.time.astimezone():%Y-%m-%d %H:%M %Z}",
        "Kind": memory.kind,
        "Session": memory.session,
        "Tags": ", ".join(memory.tags),
        "Metadata": memory.metadata and msgspec.json.encode(memory.metadata).decode(),
    }
    header = "\n".join(f"{name:<9}{value}" for name, value in facts.items() if value)
    return Report(memory, f"{header}\n\n{memory.text}")


async def forget(
    runtime: Runtime,
    caller: Caller,
    ids: Annotated[list[str], Meta(title="ID", description="The memories to delete.")],
    *,
    scope: Scope,
) -> Report:
    """Delete memories. An id is found in any project."""
    ids = list(dict.fromkeys([(await fetch(runtime, one)).id for one in ids]))
    await runtime.service(Memories).erase(ids)
    await Ledger(runtime.database).remove_memories(ids)
    return Report({"forgotten": ids}, f"Forgot {counted(len(ids))}.")


async def stats(runtime: Runtime, caller: Caller, *, scope: Scope) -> Report:
    """Count memories by project and kind."""
    store = runtime.service(Memories).store
    groups = await store.tally(Filter(await scope.keys(runtime, caller)))
    projects: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    for project, kind, count, *_ in groups:
        projects[project] += count
        kinds[kind] += count
    times = [datetime.fromtimestamp(time, UTC) for group in groups for time in group[4:]]
    data: dict[str, Any] = {
        "count": projects.total(),
        "embedded": sum(group[3] for group in groups),
        "embedder": store.embedder or None,
        "projects": dict(projects.most_common()),
        "kinds": dict(kinds.most_common()),
        "oldest": min(times, default=None),
        "newest": max(times, default=None),
        "database_bytes": sum(p.stat().st_size for p in store.path.parent.glob("memory.db*")),
    }
    lines = [
        f"{counted(data['count'])}, {data['embedded']:,} embedded with {store.embedder}",
        *([f"From {min(times):%Y-%m-%d} to {max(times):%Y-%m-%d}"] if times else []),
        *(f"{count:>8,}  {name}" for name, count in projects.most_common() + kinds.most_common()),
        f"{store.path} takes {data['database_bytes'] / 2**20:.1f} MiB for all projects",
    ]
    return Report(data, "\n".join(lines))


async def fetch(runtime: Runtime, memory_id: str) -> Memory:
    found = await runtime.service(Memories).store.get([memory_id.strip("[] ")])
    if not found:
        raise UserError(f"there is no memory {memory_id}; `claude-hooks memory list` shows the ids")
    return found[0]


def _line(
    memory: Memory, scope: Scope, weights: Mapping[str, float] | None = None, passage: int = 0
) -> str:
    line = presentation.item(memory, _LINE_CHARS, weights, passage).text
    return f"{line}  <{memory.project}>" if scope.all else line
