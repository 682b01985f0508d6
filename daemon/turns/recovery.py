"""Finding the turns that never reached the log, and taking them from their transcripts."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from claude_hooks.client import spool
from claude_hooks.client.common import session_facts
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.line_files import lines_from
from claude_hooks.daemon.hosts.segment import Segment
from claude_hooks.daemon.turns.admission import shows_our_hooks
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB
from claude_hooks.daemon.turns.recorder import Origin, Recorder
from claude_hooks.daemon.turns.transcript_files import SegmentReading, Transcript

RECOVERY_JOB, EARLIER_SECRETS_JOB = "recovery", "earlier-secrets"
_BATCH = 50
_QUEUE_SECONDS = 30
_UNWRITTEN_SECONDS = 7 * 24 * 3600  # how long a session may be followed with no transcript


class _Transcripts(NamedTuple):
    """By session."""

    followed: dict[str, tuple[str, int]]  # its path and size
    others: dict[str, tuple[str, int]]  # that have been written since capture began
    gone: dict[str, Path]  # the fact that it is followed


async def schedule_recovery(runtime: Runtime, seconds: float = 0) -> None:
    await runtime.jobs.add(RECOVERY_JOB, None, key="later" if seconds else "", delay=seconds)


async def recover(runtime: Runtime, _: None = None) -> None:
    recorder = runtime.service(Recorder)
    if not recorder.policy.capture:
        return
    await _wait_for_hooks(runtime)
    after_damage = runtime.database_is_renewed  # which may have left gaps anywhere
    sizes_read = {} if after_damage else await recorder.log.sizes_read()
    since = recorder.facts.followed_since
    followed, others, gone = await asyncio.to_thread(_transcripts, runtime, since)
    for session, (path, size) in (followed | others).items():
        if size == sizes_read.get(session):
            continue
        with suppress(FileNotFoundError, PermissionError):
            if session in followed or await asyncio.to_thread(_tells_of_loss, path):
                await _recover_session(runtime, session, path, whole=session not in sizes_read)
        await recorder.log.note_read(session, size)
    for session, fact in gone.items():
        await recorder.log.drop_chores(session)
        fact.unlink(missing_ok=True)
    if after_damage:
        runtime.database_is_renewed = False
    await recorder.log.drop_sizes_read(sizes_read.keys() - followed.keys() - others.keys())


async def learn_earlier_secrets(runtime: Runtime, _: None) -> None:
    """Release 0.2.0 stored a secret that came back without its label. Once learnt, it is masked."""
    stored = set(await runtime.service(Recorder).log.sessions_starting(""))
    claude = known.named().transcripts
    listed = await asyncio.to_thread(lambda: list(claude.found_in(claude.place(os.environ))))
    for transcript in sorted(listed, key=lambda one: -one.modified):
        if transcript.session in stored:
            with suppress(FileNotFoundError, PermissionError):
                async for _batch in _batches(runtime, Transcript(transcript.path)):
                    pass  # reading is what learns them


async def imported_batches(
    runtime: Runtime, transcript: Transcript, cwd: str, env: Mapping[str, str], offset: int = 0
) -> AsyncGenerator[tuple[Origin, list[SegmentReading]], None]:
    """For a transcript that the user has asked for. `cwd` serves one that names no folder."""
    origin = None
    async for batch in _batches(runtime, transcript):  # from the start, to learn all its secrets
        origin = origin or Origin(
            await asyncio.to_thread(transcript.session),
            transcript.path,
            batch[0].segment.cwd or cwd,
            imported=True,
            ran_our_hooks=await asyncio.to_thread(shows_our_hooks, transcript.path),
            env=env,
        )
        own = [one.segment for one in batch if not one.segment.agent]
        if wanted := {segment.id for segment in own if segment.start >= offset}:
            yield origin, [one for one in batch if one.segment.id in wanted]


async def _batches(
    runtime: Runtime, transcript: Transcript, after: Segment | None = None
) -> AsyncIterator[list[SegmentReading]]:
    """A little at a time, with the work of its subagents."""
    with closing(transcript.readings(after)) as readings:

        def next_batch() -> list[SegmentReading]:
            return transcript.with_subagents(list(islice(readings, _BATCH)))

        while batch := await asyncio.to_thread(next_batch):
            await runtime.jobs.give_way()
            yield batch


async def last_segment_of(recorder: Recorder, session: str) -> Segment | None:
    turn = await recorder.log.last_read(session)
    return turn.segments[-1] if turn else None


def report_unreadable(runtime: Runtime, transcript: Transcript) -> None:
    if transcript.unreadable:
        runtime.problems.report(
            "transcript",
            f"{transcript.unreadable} unreadable lines of {transcript.path} were skipped",
            "none is needed; the rest was read",
            incident=True,
        )


async def _recover_session(runtime: Runtime, session: str, path: str, *, whole: bool) -> None:
    recorder = runtime.service(Recorder)
    after = None if whole else await last_segment_of(recorder, session)
    start_folder = "".join(turn.start_folder for turn in await recorder.log.latest(session, 1))
    stored = 0
    async for batch in _batches(runtime, Transcript(path), after):
        start_folder = start_folder or batch[0].segment.cwd
        outcomes = await recorder.record(Origin(session, path, start_folder), (), batch)
        stored += sum(outcome == "stored" for outcome in outcomes.values())
    # A turn that a hook saw has a checkpoint of its own to come.
    if (
        (last := await recorder.log.last_read(session))
        and last.open
        and not last.was_seen_by_a_hook
    ):
        await recorder.record(Origin(session, path, start_folder), settle_open=True)
    if stored:
        log.info("store %d turns from their transcript session=%.8s", stored, session)


def _tells_of_loss(transcript: str) -> bool:
    """Only at a glance. A session that was never followed may be another machine's or folder's."""
    return any(session_facts.UNSAVED_TURNS.encode() in line for line in lines_from(transcript, 0))


async def _wait_for_hooks(runtime: Runtime) -> None:
    """What hooks saw goes first, since it says more than a transcript does."""
    deadline = time.monotonic() + _QUEUE_SECONDS
    while spool.waiting(runtime.state) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    await runtime.jobs.catch_up(CAPTURE_JOB, _QUEUE_SECONDS)


def _transcripts(runtime: Runtime, since: float) -> _Transcripts:
    named = {}
    for session, (_, fact) in session_facts.followed(runtime.state).items():
        with suppress(OSError):
            named[session] = os.fsdecode(fact.read_bytes()), fact, fact.stat().st_mtime
    # Sessions with another CLAUDE_CONFIG_DIR have shown where theirs are.
    folders = {Path(path).parent.parent for path, *_ in named.values()}
    folders = {one for one in folders if one.name == "projects"}
    # Only Claude Code writes our notices down, so another host's must be followed to be recovered.
    claude = known.named().transcripts
    listed = (
        one for folder in folders | {claude.place(os.environ)} for one in claude.found_in(folder)
    )
    others = {one.session: (one.path, one.size) for one in listed if one.modified >= since}
    followed, gone = {}, {}
    for session, (path, fact, noted) in named.items():
        if size := known.transcript_size(path):
            followed[session] = path, size
        elif session in others:  # it has moved, or its path could not be written
            followed[session] = others[session]
        elif time.time() - noted > _UNWRITTEN_SECONDS:
            gone[session] = fact
    others = {session: one for session, one in others.items() if session not in followed}
    return _Transcripts(followed, others, gone)
