"""Noticing what arrives in the shared folder, and saying how it stands."""

import asyncio
from contextlib import closing
from typing import TYPE_CHECKING, cast

from claude_hooks.daemon.core.breaker import Outage, cause_of
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.folder_watch import FolderWatch
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.links import Link, Links
from claude_hooks.daemon.memory.sync.shared_drive import is_on_network
from claude_hooks.providers.errors import ProviderError

if TYPE_CHECKING:
    from claude_hooks.providers.backends.folder.backend import Folder, Standing

NAME = "folder"

_PROBLEM = f"provider.{NAME}.files"
_LOOK_SECONDS, _WHILE_DOWN_SECONDS = 60, 2


def watch(runtime: Runtime) -> None:
    if (link := runtime.service(Links).by_name.get(NAME)) and not link.watching:
        link.watching = runtime.spawn(_follow(link))


async def _follow(link: Link) -> None:
    await asyncio.wait([link.starting])
    with closing(FolderWatch(lambda path: ".jsonl" in path)) as changes:
        while True:
            if await _look(link):
                # A network drive tells of no change, and to begin a watch there can hang.
                place = str(_backend(link).files_at)
                if not await asyncio.to_thread(is_on_network, place):
                    changes.follow([place])
                await changes.wait(_LOOK_SECONDS)
            else:
                changes.close()
                await asyncio.sleep(_WHILE_DOWN_SECONDS)


async def _look(link: Link) -> bool:
    """Whether it is there."""
    try:
        if link.is_up:
            await asyncio.wait_for(_backend(link).look(), link.settings.timeout)
    except Exception as error:  # a boundary: the watch must go on
        link.fail(cause_of(error))
    return link.is_up


async def tell_of_faults(runtime: Runtime, link: Link) -> None:
    if faults := (await _standing(link)).faults:
        runtime.problems.report(_PROBLEM, f"In {link.description}, {faults[0][0]}", faults[0][1])
    else:
        runtime.problems.clear(_PROBLEM)


async def check(link: Link, outage: Outage, backlog: str) -> Check:
    try:
        standing = await _standing(link)
    except (ProviderError, TimeoutError) as error:
        return Check(outage.key, f"{cause_of(error)}; {backlog}", outage.fix)
    others = [name for name in standing.machines if name != standing.machine]
    parts = [
        link.description,
        f"this is {standing.machine}",
        f"other machines seen: {', '.join(others) or 'none yet'}",
        backlog,
    ]
    if standing.conflict_copies:
        parts.append(f"conflict copies, which are read too: {standing.conflict_copies}")
    parts += [fault for fault, _ in standing.faults] or ["nothing unreadable"]
    if standing.faults:
        return Check(outage.key, "; ".join(parts), standing.faults[0][1])
    return Check(outage.key, "; ".join(parts))


async def _standing(link: Link) -> "Standing":
    return await asyncio.wait_for(_backend(link).standing(), link.settings.timeout)


def _backend(link: Link) -> "Folder":
    return cast("Folder", link.backend)
