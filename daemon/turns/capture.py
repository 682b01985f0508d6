"""The capture job: what one hook saw, and what its transcript has gained, go to the recorder."""

import asyncio
import time
from contextlib import closing

from msgspec.structs import replace

from claude_hooks.client.common.redact import learn
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.known import transcript_size
from claude_hooks.daemon.hosts.prompts import author_by_opening
from claude_hooks.daemon.hosts.segment import Segment, Utterance
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB, HeldTexts, HookReport
from claude_hooks.daemon.turns.machine import LeftOut
from claude_hooks.daemon.turns.open_turns import OpenTurns
from claude_hooks.daemon.turns.outage import DISK_FAULTS, CaptureOutage
from claude_hooks.daemon.turns.record import HookNote, Turn
from claude_hooks.daemon.turns.recorder import Origin, Recorder
from claude_hooks.daemon.turns.recovery import last_segment_of, report_unreadable, schedule_recovery
from claude_hooks.daemon.turns.signals import SessionSettled
from claude_hooks.daemon.turns.text.cleaning import clean_utterance, digest_of
from claude_hooks.daemon.turns.transcript_files import SegmentReading, Transcript

CHECKPOINT_SECONDS = 120  # a turn that is still open by then is stored as it stands
_ABANDONED_SECONDS = 24 * 3600
_RECOVERY_SECONDS = 60


async def capture(runtime: Runtime, report: HookReport) -> None:
    try:
        await _take(runtime, report)
    except DISK_FAULTS as error:
        runtime.service(CaptureOutage).begin(error)
        raise
    runtime.service(HeldTexts).pop((report.session, report.time), None)


async def scrub(runtime: Runtime, _: None) -> None:
    """A job of its own, since the job that held a left-out turn's text must be gone first."""
    await runtime.jobs.catch_up(CAPTURE_JOB, 5)
    await runtime.database.scrub()


async def _take(runtime: Runtime, report: HookReport) -> None:
    recorder, session = runtime.service(Recorder), report.session
    if report.kind in ("prompt", "machine"):
        await _take_hook(runtime, report)
        checkpoint = HookReport(kind="checkpoint", session=session, time=time.time())
        await runtime.jobs.add(CAPTURE_JOB, checkpoint, key=session, delay=CHECKPOINT_SECONDS)
    elif report.kind == "end":
        await _take_hook(runtime, report)
        await runtime.jobs.cancel(CAPTURE_JOB, session)
    elif report.kind == "subagent":
        await _read_launcher(runtime, report)
        await _take_hook(runtime, report)
    elif report.kind == "opt-out":
        keys = [report.prompt_id] if report.prompt_id else await _open_keys(recorder, session)
        await recorder.record(Origin(session, ""), [LeftOut(key, "opted out") for key in keys])
    elif report.kind == "session-start":
        neglected = await runtime.service(OpenTurns).neglected()
        long_ago = time.time() - _ABANDONED_SECONDS
        for turn in await recorder.log.still_open(neglected, or_before=long_ago):
            await _store_as_it_stands(runtime, _origin_of(turn), close=turn.time < long_ago)
        await schedule_recovery(runtime, _RECOVERY_SECONDS)
    else:
        has_ended, latest = report.kind == "session-end", await recorder.log.latest(session, 1)
        origin = Origin(session, report.transcript, report.start_folder)
        if latest and not report.transcript:
            origin = _origin_of(latest[0])
        await _store_as_it_stands(runtime, origin, close=has_ended)
        if has_ended:
            await runtime.tell(SessionSettled(session))


async def _take_hook(runtime: Runtime, report: HookReport) -> None:
    recorder, session = runtime.service(Recorder), report.session
    runtime.service(OpenTurns).note_changed(session)
    is_subagent = report.kind == "subagent"
    transcript = Transcript(report.transcript, agent=report.prompt_id if is_subagent else "")
    after = None if is_subagent else await last_segment_of(recorder, session)
    if after and report.kind == "end" and report.size <= after.start:
        after = None  # a later event has overtaken it
    text = runtime.service(HeldTexts).get((session, report.time), report.text)

    def read() -> tuple[list[SegmentReading], HookNote]:
        readings = _up_to(report, transcript, after)
        return readings, _note_of(report, text)  # last, when all secrets have been learnt

    readings, note = await asyncio.to_thread(read)
    origin = Origin(session, "" if is_subagent else report.transcript, report.start_folder)
    await recorder.record(origin, [note], readings)
    report_unreadable(runtime, transcript)
    if readings and not is_subagent:
        await recorder.log.note_read(session, readings[-1].segment.end)


async def _read_launcher(runtime: Runtime, report: HookReport) -> None:
    """A subagent's task can quote a secret that only its launcher saw with a label."""
    recorder, transcript = runtime.service(Recorder), Transcript(report.launcher_transcript)
    after = await last_segment_of(recorder, report.session)
    moment = replace(report, kind="checkpoint", prompt_id="")
    readings = await asyncio.to_thread(_up_to, moment, transcript, after)
    origin = Origin(report.session, transcript.path, report.start_folder)
    await recorder.record(origin, (), readings)


def _up_to(
    report: HookReport, transcript: Transcript, after: Segment | None
) -> list[SegmentReading]:
    """Later turns are left to their own events, which know more of them."""
    readings = []
    with closing(transcript.readings(after)) as every:
        for reading in every:
            segment = reading.segment
            is_later = segment.start >= report.size and segment.id != report.prompt_id
            if is_later and not segment.agent:
                break
            readings.append(reading)
            is_its_own = report.kind == "end" or segment.id == report.prompt_id
            if is_its_own and segment.end >= report.size:
                break
    return readings


def _note_of(report: HookReport, text: str) -> HookNote:
    note = HookNote(
        kind="prompt" if report.kind in ("prompt", "machine") else "end",
        prompt_id=report.prompt_id,
        time=report.time,
        size=report.size,
        cwd=report.cwd,
        unattended=report.unattended,
        host=report.host,
    )
    if report.kind == "machine":
        return replace(note, machine=True, launched_by=text)
    if report.kind == "subagent":
        note = replace(note, agent=report.prompt_id, prompt_id=report.launcher)
    learn(text)
    if note.kind == "prompt":
        said = clean_utterance(Utterance("prompt", author_by_opening(text), text))
    else:
        said = clean_utterance(Utterance("reply", "model", text))
    digest = report.digest or digest_of(text)
    return replace(note, digest=digest, utterance=said if said.text else None)


async def _store_as_it_stands(runtime: Runtime, origin: Origin, *, close: bool) -> None:
    recorder, transcript = runtime.service(Recorder), Transcript(origin.transcript)
    size = await asyncio.to_thread(transcript_size, origin.transcript)
    after = await last_segment_of(recorder, origin.session)
    readings = await asyncio.to_thread(lambda: list(transcript.readings(after)))
    await recorder.record(origin, (), readings, settle_open=True)
    runtime.service(OpenTurns).note_stored(origin.session, origin.transcript, size)
    if close:
        await recorder.close(origin, await _open_keys(recorder, origin.session))
    report_unreadable(runtime, transcript)
    if size:
        await recorder.log.note_read(origin.session, size)


async def _open_keys(recorder: Recorder, session: str) -> list[str]:
    return [turn.key for turn in await recorder.log.still_open([session])]


def _origin_of(turn: Turn) -> Origin:
    return Origin(turn.session, turn.transcript, turn.start_folder)
