"""Carrying out a plan, with a journal of the memories as they were, from which it is undone."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.learning.consolidate.plan import COMPRESSED, ConsolidationPlan
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.pieces import former_key, former_pieces_of
from claude_hooks.daemon.turns.forgetting.stores import FileStore
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.writer import DuplicateError, Writer

_RUNS_KEPT = 20
_BATCH = 100


class Consolidation(msgspec.Struct):
    """A stored format."""

    project: str
    originals: list[Memory]
    texts: dict[str, str] = {}  # by id, for those that stayed: as the run left them


def touched_by(plan: ConsolidationPlan) -> list[Memory]:
    merged = [one for pair in plan.merges for one in pair]
    return [*merged, *(one for one, _ in plan.shortened), *plan.pruned]


async def carry_out(runtime: Runtime, project: str, plan: ConsolidationPlan) -> None:
    memories = runtime.service(Memories)
    staying = {stays.id: stays.text for stays, _ in plan.merges} | {
        one.id: text for one, text in plan.shortened
    }
    touched = touched_by(plan)
    if not touched:
        return
    run = Consolidation(project, list({one.id: one for one in touched}.values()), staying)
    await asyncio.to_thread(_save, _folder(runtime) / f"{time.time_ns()}.json", run)
    for stays, goes in plan.merges:
        await memories.absorb(stays, goes, "merged")
    changes = [*plan.shortened, *((one, "") for one in plan.pruned)]
    for at in range(0, len(changes), _BATCH):
        await runtime.jobs.give_way()
        await memories.store.write(partial(_change, changes[at : at + _BATCH]))
    await memories.vectors.request()


async def undo(runtime: Runtime, projects: tuple[str, ...]) -> int:
    """The project's last run. Returns how many memories are back as they were."""
    memories = runtime.service(Memories)
    found = await asyncio.to_thread(
        lambda: next((one for one in _runs(runtime) if one[1].project in projects), None)
    )
    if not found:
        raise UserError("this project has no run of `consolidate` to undo")
    path, run = found

    def restore(writer: Writer) -> int:
        count = 0
        for original in run.originals:
            now = writer.get(original.id)
            edited = now and now.text not in (original.text, run.texts.get(original.id))
            if not edited and not memories.is_forgotten(original, original.project):
                original = memories.without_forgotten_history(
                    replace(original, project=projects[0])
                )
                writer.adopt(replace(original, pinned=now.pinned) if now else original, None)
                count += 1
        return count

    count = await memories.store.write(restore)
    await memories.vectors.request()
    path.unlink()
    return count


def _pieces(path: Path) -> Iterator[Piece]:
    run = msgspec.json.decode(path.read_bytes(), type=Consolidation)
    for original in run.originals:
        yield from former_pieces_of(original)
        if (text := run.texts.get(original.id, original.text)) != original.text:
            yield from former_pieces_of(replace(original, text=text, history=[]))


def _rewrite(path: Path, keys: set[tuple[str, str]]) -> None:
    run, ids = msgspec.json.decode(path.read_bytes(), type=Consolidation), {key[0] for key in keys}
    kept = [one for one in run.originals if one.id not in ids]
    for one in kept:
        one.history = [old for old in one.history if former_key(old) not in keys]
    texts = {one.id: run.texts[one.id] for one in kept if one.id in run.texts}
    _save(path, Consolidation(run.project, kept, texts))


STORE = FileStore("consolidation's journals", "consolidated/[0-9]*.json", _pieces, _rewrite)


def _change(changes: list[tuple[Memory, str]], writer: Writer) -> None:
    """No text means that it goes. One that has changed since the plan was made is left alone."""
    for memory, text in changes:
        if (now := writer.get(memory.id)) and now.text == memory.text and not now.pinned:
            if not text:
                writer.remove(memory.id)
                continue
            with suppress(DuplicateError):
                writer.change(now.id, partial(replace, text=text, tags=[*now.tags, COMPRESSED]))


def _folder(runtime: Runtime) -> Path:
    return runtime.state.root / "consolidated"


def _runs(runtime: Runtime) -> Iterator[tuple[Path, Consolidation]]:
    """Newest first."""
    for path in sorted(_folder(runtime).glob("[0-9]*.json"), reverse=True):
        yield path, msgspec.json.decode(path.read_bytes(), type=Consolidation)


def _save(path: Path, run: Consolidation) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    write_atomically(path, msgspec.json.encode(run))
    for old in sorted(path.parent.glob("[0-9]*.json"))[:-_RUNS_KEPT]:
        old.unlink()
