"""`import transcripts`: memories from the sessions that ran before claude-hooks did."""

import asyncio
import json
import os
from collections import Counter
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from claude_hooks.client.common import install_record
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.memory.capture.imported_turns import ImportedTurns
from claude_hooks.daemon.memory.capture.store_turn import memory_of, step_of
from claude_hooks.daemon.memory.sources.importers.claude_mem import OBSERVER_FOLDER
from claude_hooks.daemon.memory.sources.transcript_order import newest_first
from claude_hooks.daemon.memory.store.bulk_load import Forecast
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.daemon.turns.grouping import key_of
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.recorder import Origin, Outcome, Recorder
from claude_hooks.daemon.turns.recovery import imported_batches
from claude_hooks.daemon.turns.transcript_files import SegmentReading, Transcript

_LABEL = "Reading transcripts"
_EMBEDDED_FIRST = 500  # turns; a slow embedder must not hold up the whole import
_COUNTED_AS: dict[Outcome, str] = {
    "stored": "imported",
    "known": "known",
    "chore": "chores",
    "left out": "barred",
}
_WORDS = {
    "known": "already stored",
    "chores": "chores",
    "barred": "opted out, forgotten or rewound",
    "unreadable": "unreadable lines",
}


def has_transcripts(host: Host) -> bool:
    return any(
        any(agent.transcripts.usage_files(agent.transcripts.place(env)))
        for env in install_record.environments(host.state, os.environ)
        for agent in known.every()
    )


async def import_transcripts(
    runtime: Runtime,
    caller: Caller,
    paths_: Annotated[
        list[str],
        Meta(title="PATH", description="Transcripts or folders; else all that are found."),
    ] = [],
    *,
    project: Annotated[
        str | None, Meta(title="DIR", description="Only the sessions of this folder's project.")
    ] = None,
    dry_run: Annotated[bool, Meta(description="Say what would be done.")] = False,
) -> Report:
    """Store the turns of your earlier sessions in Claude Code, Codex and OpenCode."""
    environments = install_record.environments(runtime.state, caller.env)
    places = list(map(caller.path, paths_)) or known.usual_places(environments)
    if missing := [place for place in places if paths_ and not place.exists()]:
        raise UserError(f"there is no {missing[0]}")
    found = await asyncio.to_thread(known.transcripts_in, places)
    sizes = {Path(one.path): one.size for one in found}
    only = await Place(project).key(runtime, caller) if project else None
    backfill, imported = _Backfill(runtime, caller, only, dry_run), runtime.service(ImportedTurns)
    if dry_run:
        await backfill.read_all(sizes)
    else:
        async with imported.importing():
            await backfill.read_all(sizes)
            sessions = [
                one.session for one in found if Path(one.path) not in backfill.of_other_projects
            ]
            await imported.complete(sessions, partial(caller.progress, "Linking turns"))
    counts = {name: backfill.counts[name] for name in ("imported", *_WORDS)}
    if not dry_run:
        log.info("store %d turns from transcripts", counts["imported"])
    passed = ", ".join(
        f"{counts[name]:,} {words}" for name, words in _WORDS.items() if counts[name]
    )
    said = f"{'Would store' if dry_run else 'Stored'} {counted(counts['imported'], 'turn')}."
    said += f" Transcripts read: {len(sizes):,}."
    said += f" Passed over: {passed}." if passed else ""
    data = counts | {"transcripts": len(sizes), "failed": backfill.failed}
    return Report(data, said, 1 if backfill.failed else 0)


def _cursor_of(path: Path) -> str:
    """The name of a setting of the store."""
    return f"transcript:{path}"


class _Backfill:
    def __init__(self, runtime: Runtime, caller: Caller, only: str | None, dry_run: bool) -> None:
        self.counts: Counter[str] = Counter()
        self.failed: list[str] = []
        self.of_other_projects: set[Path] = set()
        self._forecast = Forecast(runtime) if dry_run else None
        self._watch = runtime.service(Erasures).watch()
        self._runtime, self._caller, self._only = runtime, caller, only
        self._memories, self._recorder = runtime.service(Memories), runtime.service(Recorder)

    async def read_all(self, sizes: dict[Path, int]) -> None:
        """`sizes` has the oldest first."""
        offsets: dict[Path, int] = {}
        for path, size in sizes.items():
            cursor = await self._memories.store.setting(_cursor_of(path))
            known_size, offset = json.loads(cursor or "[0, 0]")
            if size != known_size:
                offsets[path] = offset if size > known_size else 0
        total = sum(sizes.values())
        done = total - sum(sizes[path] for path in offsets)
        for path in await asyncio.to_thread(newest_first, list(offsets)):
            try:
                await self._read(path, offsets[path], sizes[path], done, total)
            except ConnectionError:
                raise
            except OSError as error:
                self.failed.append(str(path))
                await self._caller.note(f"{path} was skipped: {error.strerror or error}")
            done += sizes[path]
            await self._caller.progress(_LABEL, done, total)

    async def _read(self, path: Path, offset: int, size: int, done: int, total: int) -> None:
        """The cursor stays at the start of the last turn, which may yet grow."""
        cursor = _cursor_of(path)
        transcript, outcomes = Transcript(str(path)), dict[str, Outcome]()
        batches = imported_batches(
            self._runtime, transcript, self._caller.cwd, self._caller.env, offset
        )
        async with aclosing(batches):
            async for origin, batch in batches:
                if not await self._is_wanted(origin):
                    self.of_other_projects.add(path)
                    return
                outcomes |= await self._take(replace(origin, watch=self._watch), batch)
                last = max(one.segment.start for one in batch if not one.segment.agent)
                # A turn that is left out is looked at again, when its marker may be gone.
                if "left out" not in outcomes.values():
                    await self._advance(cursor, 0, offset := last)
                await self._caller.progress(_LABEL, done + min(last, size), total)
        if "left out" not in outcomes.values():
            await self._advance(cursor, size, offset)
        await self._embed([f"{transcript.session()}/{key}" for key in outcomes])
        self.counts.update(_COUNTED_AS[outcome] for outcome in outcomes.values())
        self.counts["unreadable"] += transcript.unreadable

    async def _embed(self, sources: list[str]) -> None:
        """The job takes what was stored last, and so would leave the newest sessions to the end."""
        if not self._forecast and self.counts["imported"] < _EMBEDDED_FIRST:
            for memory in await self._memories.store.from_sources(sources):
                await self._memories.vectors.embedded(memory)

    async def _is_wanted(self, origin: Origin) -> bool:
        if Path(origin.start_folder).name == OBSERVER_FOLDER:
            return False
        if self._only is None:
            return True
        folder = os.path.realpath(origin.start_folder.replace("\0", ""))  # noqa: ASYNC240
        return (await self._memories.project(folder, folder, origin.env)).key == self._only

    async def _advance(self, cursor: str, size: int, offset: int) -> None:
        if not self._forecast:
            await self._memories.store.set_setting(cursor, json.dumps([size, offset]))

    async def _take(self, origin: Origin, batch: list[SegmentReading]) -> dict[str, Outcome]:
        recorder, keys = self._recorder, {key_of(reading.segment) for reading in batch}
        if self._forecast:
            plan = await recorder.plan(origin, (), batch)
            outcomes: dict[str, Outcome] = {turn.key: "left out" for turn in plan.refused}
            turns = [turn for turn in plan.turns.values() if turn.key in keys]
        else:
            outcomes = await recorder.record(origin, (), batch)
            turns = await recorder.log.named([f"{origin.session}/{key}" for key in keys], [])
            unseen = [one.key for one in turns if one.open and not one.was_seen_by_a_hook]
            outcomes |= await recorder.close(origin, unseen)
        for turn in turns:
            is_running = turn.open and turn.was_seen_by_a_hook  # and capture will store it
            if turn.key not in outcomes and not turn.machine and not is_running:
                outcomes[turn.key] = await self._look_again(turn, origin, batch)
        return outcomes

    async def _look_again(self, turn: Turn, origin: Origin, batch: list[SegmentReading]) -> Outcome:
        """At a turn that the log held already, or in a dry run at any."""
        if turn.left_out:
            return "left out"
        if turn.memory and await self._memories.store.heirs([turn.memory]):
            return "known"
        if self._forecast:
            return await self._foresee(self._forecast, turn, origin)
        if not turn.memory:
            return "chore"
        if not turn.utterances:  # an older release kept no text after a month
            await self._recorder.thaw(turn.source)
            own = [one for one in batch if key_of(one.segment) == turn.key]
            return (await self._recorder.record(origin, (), own)).get(turn.key, "known")
        return await self._recorder.settle_again(turn.source, imported=True) or "known"

    async def _foresee(self, forecast: Forecast, turn: Turn, origin: Origin) -> Outcome:
        if not (turn.memory or await step_of(self._runtime, turn, [], in_bulk=True)):
            return "chore"
        if await self._memories.store.from_sources([turn.source]):
            return "known"
        await self._recorder.place(turn, origin.env)
        (outcome,) = await forecast.outcomes([await memory_of(self._runtime, [turn])])
        if outcome == "forgotten":
            return "left out"
        return "stored" if outcome == "added" else "known"
