"""Projects that may be one, and are kept apart until the user says."""

import shlex

from msgspec import Struct

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.workspace.identity.decision import FOLLOWED
from claude_hooks.daemon.workspace.identity.origins import is_remote
from claude_hooks.daemon.workspace.projects import Projects


class Doubt(Struct, frozen=True):
    row: int
    key: str
    finding: str
    fix: str  # empty if the two were joined, and the user is only to be told
    is_told: bool


async def open_doubts(runtime: Runtime, key: str | None = None) -> list[Doubt]:
    """Of one project, or of all. There is none about a project that has no memories."""
    projects = runtime.service(Projects)
    doubts: dict[tuple[str, str], Doubt] = {}
    query = "SELECT rowid, key, other, reason, state FROM project_doubts WHERE state != 'settled'"
    for row, first, second, reason, state in await runtime.database.query(query):
        ours, theirs = await projects.named(first), await projects.named(second)
        if key not in (None, ours.key):
            continue
        count = sum(map(projects.count_memories, (theirs.key, *theirs.aliases)))
        if reason == FOLLOWED and state == "new" and count:
            finding, fix = f"This checkout's memories have followed it from {second} to {first}", ""
        elif ours.key != theirs.key and reason != FOLLOWED and count:
            memories = "1 memory" if count == 1 else f"{count:,} memories"
            label = await projects.labeller()
            finding = (
                f"{label(ours.key)} is kept apart from {label(theirs.key)} ({memories}),"
                f" which {reason}"
            )
            fix = _fix(ours.key, theirs.key)
        else:
            continue
        doubts.setdefault(
            (ours.key, theirs.key), Doubt(row, ours.key, finding, fix, state != "new")
        )
    return list(doubts.values())


async def mark_told(runtime: Runtime, doubts: list[Doubt]) -> None:
    for doubt in doubts:
        update = "UPDATE project_doubts SET state = 'told' WHERE rowid = ? AND state = 'new'"
        await runtime.database.query(update, doubt.row)


async def settle(runtime: Runtime, key: str) -> list[Doubt]:
    """Those of the project that were open."""
    doubts = [doubt for doubt in await open_doubts(runtime, key) if doubt.fix]
    for one in (key, *(await runtime.service(Projects).named(key)).aliases):
        await runtime.database.query(
            "UPDATE project_doubts SET state = 'settled' WHERE key = ?", one
        )
    return doubts


def _fix(ours: str, theirs: str) -> str:
    # A remote's key is the one to keep, since other machines know the project by it.
    pair = (ours, theirs) if is_remote(theirs) and not is_remote(ours) else (theirs, ours)
    return (
        f"if they are one project, run `claude-hooks project merge {shlex.join(pair)}`;"
        f" if not, `claude-hooks project keep-apart {shlex.quote(ours)}`"
    )
