"""`import transcripts`: memories from the sessions that ran before claude-hooks did."""

import asyncio
import json
import math
from collections import Counter
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from ....client import paths
from ....client.errors import UserError
from ....providers.memory.tombstones import origin_mark
from ...core.commands import Caller, Report
from ...core.host import Host
from ...core.log import log
from ...core.runtime import Runtime
from ...services.memory import past
from ...services.memory.barring import is_barred
from ...services.memory.config import MemoryConfig
from ...services.memory.ledger import Entry, Ledger
from ...services.memory.loading import Forecast
from ...services.memory.memories import Memories
from ...services.memory.presentation import counted
from ...services.memory.scope import Place
from .keeping import memories_of
from .reconcile import RECONCILE_JOB
from .worth import is_worth_keeping

_BATCH = 50
_LABEL = "Reading transcripts"
_WORDS = {
    "known": "already stored",
    "chores": "chores",
    "barred": "opted out or forgotten",
    "unreadable": "unreadable lines",
}


def has_transcripts(host: Host) -> bool:
    return any((paths.claude_folder() / "projects").glob("*/*.jsonl"))


async def import_transcripts(
    runtime: Runtime,
    caller: Caller,
    paths_: Annotated[
        list[str], Meta(title="PATH", description="Transcripts or folders; else all Claude Code's.")
    ] = [],
    *,
    project: Annotated[
        str | None, Meta(title="DIR", description="Only the sessions of this folder's project.")
    ] = None,
    dry_run: Annotated[bool, Meta(description="Say what would be done.")] = False,
) -> Report:
    """Store the turns of your earlier Claude Code sessions."""
    places = list(map(caller.path, paths_)) or [paths.claude_folder(caller.env) / "projects"]
    if missing := [place for place in places if paths_ and not place.exists()]:
        raise UserError(f"there is no {missing[0]}")
    sizes = await asyncio.to_thread(past.transcripts_in, places)
    only = await Place(project).key(runtime, caller) if project else None
    backfill, done, total = _Backfill(runtime, caller, only, dry_run), 0, sum(sizes.values())
    for path, size in sizes.items():
        try:
            await backfill.read(path, size, done, total)
        except ConnectionError:
            raise
        except OSError as error:
            backfill.failed.append(str(path))
            await caller.note(f"{path} was skipped: {error.strerror or error}")
        done += size
        await caller.progress(_LABEL, done, total)
    counts = {name: backfill.counts[name] for name in ("imported", *_WORDS)}
    if not dry_run:
        log.info("store %d turns from transcripts", counts["imported"])
    passed = ", ".join(
        f"{counts[name]:,} {words}" for name, words in _WORDS.items() if counts[name]
    )
    said = f"{'Would store' if dry_run else 'Stored'} {counted(counts['imported'])}."
    said += f" Transcripts read: {len(sizes):,}."
    said += f" Passed over: {passed}." if passed else ""
    data = counts | {"transcripts": len(sizes), "failed": backfill.failed}
    return Report(data, said, 1 if backfill.failed else 0)


class _Backfill:
    def __init__(self, runtime: Runtime, caller: Caller, only: str | None, dry_run: bool) -> None:
        self._forecast = Forecast(runtime) if dry_run else None
        self.counts: Counter[str] = Counter()
        self.failed: list[str] = []
        self._runtime, self._caller, self._only = runtime, caller, only
        self._memories, self._ledger = runtime.service(Memories), Ledger(runtime.database)

    async def read(self, path: Path, size: int, done: int, total: int) -> None:
        """The cursor stays at the start of the last turn, which may yet grow."""
        store, cursor = self._memories.store, f"transcript:{path}"
        known_size, offset = json.loads(await store.setting(cursor) or "[0, 0]")
        if size == known_size:
            return
        offset *= size > known_size
        transcript, outcomes = past.Transcript(path), await self._ledger.outcomes(path.stem)
        hooked = await asyncio.to_thread(transcript.ran_our_hooks)
        hooked_since = past.capturing_since(self._runtime) if hooked else math.inf
        barred, start_folder, last = self.counts["barred"], "", offset
        with closing(transcript.turns()) as turns:
            while batch := await asyncio.to_thread(lambda: list(islice(turns, _BATCH))):
                start_folder = start_folder or next(iter(batch[0].folders), "")
                project = await past.project_at(
                    self._runtime, start_folder or self._caller.cwd, self._caller.env
                )
                if self._only not in (None, project.key):
                    return
                for turn in (turn for turn in batch if turn.start >= offset):
                    await self._runtime.jobs.give_way()
                    entry, verdict = (
                        await past.entry_of(
                            self._runtime,
                            path,
                            turn,
                            start_folder or self._caller.cwd,
                            self._caller.env,
                        ),
                        None,
                    )
                    if turn.prompt_id in outcomes or entry.time > hooked_since:
                        verdict = await self._verdict_of_hooks(outcomes.get(turn.prompt_id, ""))
                    grown = bool(known_size) and turn.start == offset
                    self.counts[verdict or await self._keep(entry, grown)] += 1
                    # A barred turn is looked at again next time, when its marker may be gone.
                    last = turn.start if self.counts["barred"] == barred else last
                await self._advance(cursor, 0, last)
                await self._caller.progress(_LABEL, done + min(batch[-1].start, size), total)
        if self.counts["barred"] == barred:
            await self._advance(cursor, size, last)
        self.counts["unreadable"] += transcript.reader.unreadable

    async def _advance(self, cursor: str, size: int, offset: int) -> None:
        if not self._forecast:
            await self._memories.store.set_setting(cursor, json.dumps([size, offset]))

    async def _verdict_of_hooks(self, memory_id: str | None) -> str | None:
        """What the hooks did not keep stays out. What they kept comes back if it has been lost."""
        if not memory_id:
            return "chores" if memory_id is None else "barred"
        return "known" if await self._memories.store.heirs([memory_id]) else None

    async def _keep(self, entry: Entry, may_have_grown: bool) -> str:
        runtime, memories = self._runtime, self._memories
        unwanted = entry.turn.unattended and not runtime.config[MemoryConfig].capture_unattended
        if (
            unwanted
            or origin_mark(entry.session) in memories.tombstones
            or is_barred(runtime, entry)
        ):
            return "barred"
        if not is_worth_keeping(entry.turn):
            return "chores"
        made = await memories_of(runtime, entry)
        if memories.is_forgotten(made[0], made[0].project):
            return "barred"
        if self._forecast:
            is_new = not await memories.store.from_sources([entry.source])
            is_new = is_new and await self._forecast.outcomes(made[:1]) == ["added"]
            return "imported" if is_new else "known"
        stored = await memories.put([(one, None) for one in made], update=may_have_grown)
        for one in stored:
            if one.outcome in ("added", "updated"):
                await runtime.jobs.add(RECONCILE_JOB, one.id, key=one.id)
        return "imported" if stored[0].outcome == "added" else "known"
