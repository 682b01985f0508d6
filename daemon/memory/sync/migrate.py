"""`memory migrate`. Everything passes through the local store, whose log makes it resumable."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.fanout import Fanout
from claude_hooks.daemon.memory.backends.links import Link, Links, settings_of
from claude_hooks.daemon.memory.backends.registry import KINDS
from claude_hooks.daemon.memory.search.search import LOCAL
from claude_hooks.daemon.memory.store.bulk_load import Loader
from claude_hooks.daemon.memory.store.intake import redacted
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.sync import session_summaries
from claude_hooks.daemon.memory.sync.exchange import begin
from claude_hooks.daemon.memory.sync.outbox import OnProgress, in_outbox
from claude_hooks.daemon.memory.sync.pull import take
from claude_hooks.daemon.memory.sync.push import Sending
from claude_hooks.daemon.memory.sync.take_back import taken_back
from claude_hooks.providers.backends import Listable
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.memory.changes import ChangeOutbox, SentVersion
from claude_hooks.providers.memory.records import Filter, Memory, digest_of

_OTHER_NAMES = {"sqlite": LOCAL, "local": LOCAL, "postgres": "pgvector", "postgresql": "pgvector"}


async def migrate(
    runtime: Runtime,
    caller: Caller,
    source: Annotated[
        str, Meta(title="FROM", description="sqlite, folder, pgvector or memory_kg.")
    ],
    target: Annotated[str, Meta(title="TO", description="sqlite, or any back end.")],
    *,
    again: Annotated[bool, Meta(description="Also what TO was sent before, and has lost.")] = False,
    take_back: Annotated[
        bool, Meta(description="Remove from FROM the projects that it is no longer for.")
    ] = False,
    yes: Annotated[bool, Meta(description="Take them back without asking.")] = False,
) -> Report:
    """Copy every project's memories to another back end. A second run sends only what changed."""
    source, target = _known(source), _known(target)
    if source == target:
        raise UserError("FROM and TO are the same back end")
    taken = sent = 0
    try:
        if take_back:
            if target != LOCAL or not KINDS[source].shared:
                raise UserError("--take-back goes from pgvector or folder to sqlite")
            async with opened(runtime, source) as link:
                return await taken_back(runtime, caller, link, ask=not yes)
        if source != LOCAL:
            async with opened(runtime, source) as link:
                taken = await _take_all(runtime, link, partial(caller.progress, f"From {source}"))
        if target != LOCAL:
            async with opened(runtime, target) as link:
                if again:
                    await in_outbox(runtime, link, ChangeOutbox.doubt_all)
                report = partial(caller.progress, f"To {target}")
                sent = await _send_all(runtime, link, "" if source == LOCAL else source, report)
    except (ProviderError, TimeoutError) as error:
        raise UserError(f"{cause_of(error)}; run the command again to go on from there") from None
    said = [f"Took {taken:,} from {source}."] if source != LOCAL else []
    if target != LOCAL:
        said.append(f"Sent {sent:,} to {target}.")
    if not taken and not sent:
        said.append("Nothing has changed since the last run.")
    return Report({"from": source, "to": target, "taken": taken, "sent": sent}, " ".join(said))


@asynccontextmanager
async def opened(runtime: Runtime, name: str) -> AsyncIterator[Link]:
    """One that is set up but off is connected for the while."""
    kept = runtime.service(Links).by_name.get(name)
    link = kept or Link(runtime, name, settings_of(runtime, name))
    try:
        await link.breaker.probe_now()
        if not link.is_up:
            raise UserError(f"{name} is failing ({link.breaker.fault}); see [providers.{name}]")
        if not kept:
            await in_outbox(runtime, link, partial(begin, link))
        yield link
    finally:
        if not kept:
            await link.close()


def _known(given: str) -> str:
    name = given.strip().lower().replace("-", "_")
    name = _OTHER_NAMES.get(name, name)
    if name != LOCAL and name not in KINDS:
        raise UserError(f"there is no back end {given}; there are: sqlite, {', '.join(KINDS)}")
    return name


async def _take_all(runtime: Runtime, link: Link, on_progress: OnProgress) -> int:
    if link.kind.shared:
        return await take(runtime, link, on_progress)
    if not isinstance(link.backend, Listable):
        raise UserError(f"{link.name} has no way to list what it holds, so it can only be TO")
    store, fanout, loader = (
        runtime.service(Memories).store,
        runtime.service(Fanout),
        Loader(runtime),
    )
    found, size = await link.backend.everything(), 200
    for start in range(0, len(found), size):
        part = found[start : start + size]
        versions = await store.own_versions(part)
        fresh = [m for one in part if one.id not in versions if (m := await fanout.welcomed(one))]
        for memory in fresh:
            memory.metadata = redacted(memory.metadata)
        async with link.lock:
            await loader.load([(memory, None) for memory in fresh])
            stored = await store.get([memory.id for memory in fresh])
            await in_outbox(runtime, link, partial(_note_as_held, stored))
        await on_progress(start + len(part), len(found))
    await loader.finish()
    return loader.outcomes["added"]


def _note_as_held(memories: list[Memory], outbox: ChangeOutbox) -> None:
    """So that they are not sent back."""
    for memory in memories:
        outbox.note(memory.id, SentVersion(outbox.change_of(memory.id), digest_of(memory)))


async def _send_all(runtime: Runtime, link: Link, source: str, on_progress: OnProgress) -> int:
    if link.kind.by_session:
        every: set[str] = set()
        async for page in runtime.service(Memories).store.pages(Filter()):
            ids = [memory.id for memory in page.values()]
            if source:
                ids = await in_outbox(runtime, link, lambda o, ids=ids: o.of(source).held(ids))  # type: ignore[misc]
            every |= {one.session for one in page.values() if one.session and one.id in ids}
        await in_outbox(runtime, link, lambda outbox: outbox.expect(list(every)))
        return await session_summaries.send(runtime, link, on_progress)
    if link.kind.shared:
        await take(runtime, link)  # it may be another store than last time
    sending = Sending(runtime, link, everything=True, only_from=source, on_progress=on_progress)
    await sending.run()
    return sending.count
