"""Learnings that are in doubt wait here. None is recalled until it is accepted."""

import hashlib
import time
from collections.abc import Callable
from typing import Annotated

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.learning.drain import learnings
from claude_hooks.daemon.learning.drain.learnings import SourcedLearning
from claude_hooks.daemon.memory.store.memories import required
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.daemon.turns.forgetting.stores import Row, RowStore, text_in
from claude_hooks.daemon.workspace.projects import Projects

Ids = Annotated[list[str], Meta(title="ID", description="As `review` shows them.")]

_MOST_WAITING = 500


async def hold(runtime: Runtime, finding: SourcedLearning) -> None:
    key = hashlib.sha256(f"{finding.project} {finding.learning.text}".encode()).hexdigest()[:8]
    query = runtime.database.query
    await query(
        "INSERT OR IGNORE INTO review VALUES (?, ?, ?)",
        key,
        time.time(),
        msgspec.json.encode(finding),
    )
    await query(
        "DELETE FROM review WHERE id NOT IN (SELECT id FROM review ORDER BY time DESC LIMIT ?)",
        _MOST_WAITING,
    )


async def waiting(runtime: Runtime) -> dict[str, SourcedLearning]:
    rows = await runtime.database.query("SELECT id, finding FROM review ORDER BY time")
    return {key: msgspec.json.decode(finding, type=SourcedLearning) for key, finding in rows}


async def review(runtime: Runtime, caller: Caller) -> Report:
    """Go through the learnings that the drain was unsure of. Without a terminal, list them."""
    label = await runtime.service(Projects).labeller()
    for key, finding in ({} if caller.wants_json else await waiting(runtime)).items():
        answer = await caller.ask(
            f"\n{_line(key, finding, label)}\nKeep it? [y]es, [n]o, Enter to skip, [q]uit "
        )
        if answer is None or (letter := answer.strip().lower()[:1]) == "q":
            break
        if letter in ("y", "n"):
            await (accept if letter == "y" else reject)(runtime, caller, [key])
    left = await waiting(runtime)
    rows = [
        {"id": key, "project": one.project, "doubt": one.doubt, **msgspec.to_builtins(one.learning)}
        for key, one in left.items()
    ]
    lines = [_line(*one, label) for one in left.items()]
    advice = "Settle them with `claude-hooks review accept ID` or `review reject ID`."
    return Report(rows, "\n".join([*lines, advice]) if lines else "Nothing waits for review.")


async def accept(runtime: Runtime, caller: Caller, ids: Ids) -> Report:
    """Store these learnings."""
    required(runtime)
    async with runtime.service(Erasures).lock:
        stored = [await learnings.store(runtime, one) for one in await _named(runtime, ids)]
    await _drop(runtime, ids)
    return Report(
        {"stored": stored}, f"Stored as {', '.join(filter(None, stored)) or 'nothing new'}."
    )


async def reject(runtime: Runtime, caller: Caller, ids: Ids) -> Report:
    """Discard these learnings."""
    await _named(runtime, ids)
    await _drop(runtime, ids)
    return Report({"rejected": ids}, "Discarded.")


def _piece(row: Row) -> Piece:
    finding = msgspec.json.decode(row["finding"], type=SourcedLearning)
    return Piece(
        text=text_in([finding.learning, finding.doubt], without=["kind"]),
        project=finding.project,
        session=finding.session,
        sources=finding.sources,
    )


STORE = RowStore("learnings under review", "review", _piece)


async def _named(runtime: Runtime, ids: list[str]) -> list[SourcedLearning]:
    known = await waiting(runtime)
    if unknown := [one for one in ids if one not in known]:
        raise UserError(f"nothing waits as {unknown[0]}; see `claude-hooks review`")
    return [known[one] for one in ids]


async def _drop(runtime: Runtime, ids: list[str]) -> None:
    for one in ids:
        await runtime.database.query("DELETE FROM review WHERE id = ?", one)


def _line(key: str, finding: SourcedLearning, label: Callable[[str], str]) -> str:
    learning, text = finding.learning, " ".join(finding.learning.text.split())
    why = f"\n  Held since {finding.doubt}." if finding.doubt else ""
    return (
        f"[{key}] {learning.kind}, {learning.confidence:.2f}, {label(finding.project)}: {text}{why}"
    )
