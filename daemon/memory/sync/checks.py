"""The back ends' lines in `doctor`."""

import asyncio

from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.links import Link, Links
from claude_hooks.daemon.memory.sync import canary_schedule, folder, shared_drive, take_back
from claude_hooks.daemon.memory.sync.exchange import catch_up
from claude_hooks.daemon.memory.sync.outbox import in_outbox
from claude_hooks.providers.memory.changes import ChangeOutbox

_CATCH_UP_SECONDS = 5


async def live_checks(runtime: Runtime) -> list[Check]:
    links = runtime.service(Links).by_name
    found = await asyncio.gather(*(_check(runtime, link) for link in links.values()))
    if "pgvector" in links:
        found.append(await canary_schedule.check(runtime))
    return found + await shared_drive.checks(runtime)


async def _check(runtime: Runtime, link: Link) -> Check:
    """It gets a real search."""
    well = await link.breaker.probe_now()
    if link.is_up:
        await catch_up(runtime, link, _CATCH_UP_SECONDS)

    def backlog(outbox: ChangeOutbox) -> tuple[int, int]:
        if link.kind.by_session:
            return len(outbox.stale()), 0
        waiting = outbox.count(outbox.progress().sent, everything=False)
        return waiting, outbox.count(0, everything=True) - waiting

    waiting, earlier = await in_outbox(runtime, link, backlog)
    finding = f"{waiting:,} waiting to be sent" if link.stores else "store_mode is off"
    if earlier and link.stores:
        finding += (
            f"; {earlier:,} older ones go with `claude-hooks memory migrate sqlite {link.name}`"
        )
    if link.limit:
        finding += f"; {await take_back.describe_limit(runtime, link)}"
    outage = link.breaker.outage
    assert outage
    if not well:
        return Check(outage.key, f"{link.breaker.fault}; {finding}", outage.fix)
    if link.name == folder.NAME:
        return await folder.check(link, outage, finding)
    return Check(outage.key, f"{link.description}; {finding}")
