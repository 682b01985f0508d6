"""What `forget` does about the copies that back ends hold."""

from collections.abc import Iterable

import apsw

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.fanout import Fanout
from claude_hooks.daemon.memory.backends.links import Link, Links
from claude_hooks.daemon.memory.backends.registry import KINDS
from claude_hooks.daemon.memory.store import backups
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.providers.backends import labels
from claude_hooks.providers.memory.changes import ChangeOutbox
from claude_hooks.providers.memory.records import Memory, Revision


async def withdraw(runtime: Runtime, gone: Iterable[Memory | Revision]) -> list[tuple[str, str]]:
    """Returns where copies remain, and why. The log of changes already holds the removals."""
    versions, links = list(gone), runtime.service(Links).by_name
    store, seen = runtime.service(Memories).store, runtime.service(Fanout).seen
    remaining, ids = [], [one.id for one in versions]
    for one in ids:
        seen.pop(one, None)
    if any(labels.is_foreign(one) for one in versions):
        remaining.append(
            ("a back end", "it came from there and may stay; it is no longer recalled")
        )
    for name, kind in KINDS.items():
        keys = list({one.session or "" for one in versions}) if kind.by_session else ids
        held, left_behind = await store.writer.run(_mark, name, keys, kind.by_session)
        if left_behind:
            remaining.append((name, "the store at its earlier address"))
        link = links.get(name)
        is_left = await store.writer.run(_holds_from_before, link, versions) if link else False
        if is_left:
            command = f"claude-hooks memory migrate {name} sqlite --take-back"
            remaining.append((name, f"what it got before its limit may hold it; run `{command}`"))
        if not held:
            continue
        if any(isinstance(one, Memory) and one.author for one in versions):
            remaining.append((name, "what someone else stored there is theirs to change"))
        if not link or not link.stores:
            remaining.append((name, "it is off or read-only; it is told when it stores again"))
        elif not link.is_up:
            remaining.append((name, "it is failing; it is told when it is back"))
        elif not link.backend.erases:
            remaining.append((name, "it cannot delete; the text is no longer recalled from it"))
        elif kind.by_session:
            await link.wake()
        if name == "folder":
            remaining.append((name, "git's history, or the versions that its carrier keeps"))
        if name == "hindsight":
            remaining.append((name, "its log of model calls, which it keeps for a day by default"))
        if name == "pgvector":
            remaining += [
                (str(path), "a backup of pgvector") for path in backups.of_postgres(runtime)
            ]
    return remaining


def _holds_from_before(
    connection: apsw.Connection, link: Link, versions: list[Memory | Revision]
) -> bool:
    """Outside its limit it is told of removals, but is sent no changed text."""
    projects = {one.project for one in versions if isinstance(one, Memory)}
    return not projects.isdisjoint(ChangeOutbox(connection, link.name, link.limit).beyond_limit())


def _mark(
    connection: apsw.Connection, name: str, keys: list[str], again: bool
) -> tuple[bool, bool]:
    """Whether it holds any, and whether its earlier stores do.

    With `again`, those are sessions to summarise anew.
    """
    outbox = ChangeOutbox(connection, name)
    held = outbox.held(keys)
    outbox.doubt(held if again else ())
    return bool(held), outbox.left_behind(keys)
