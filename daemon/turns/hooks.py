"""The hooks of capture. Each writes one job and returns; `capture.py` does the reading."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from claude_hooks.client.common import optout, session_facts
from claude_hooks.client.common.hosts import CLAUDE
from claude_hooks.client.common.redact import learn
from claude_hooks.daemon.core.feature import Call, Hook
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.hosts.prompts import is_machine_prompt, tag_text, typed_text
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB, HeldTexts, HookReport, Kind
from claude_hooks.daemon.turns.open_turns import OpenTurns
from claude_hooks.daemon.turns.outage import DISK_FAULTS, CaptureOutage
from claude_hooks.daemon.turns.recorder import Recorder
from claude_hooks.daemon.turns.text.cleaning import PROMPT_CHARS, REPLY_CHARS, clean_text, digest_of

T = TypeVar("T")

_QUICK_CHARS = 8000  # longer text is worked on off the event loop


async def save_prompt(runtime: Runtime, call: Call[events.UserPromptSubmit]) -> Reply | None:
    prompt = call.event.prompt
    runtime.service(OpenTurns).note_prompt(call.event.session_id, call.host_pid)
    if is_machine_prompt(prompt):
        return await _save(runtime, call, "machine", tag_text(prompt, "tool-use-id")[:200])
    return await _save(runtime, call, "prompt", typed_text(prompt))


async def save_ending(runtime: Runtime, call: Call[events.Event]) -> Reply | None:
    # In the terminal UI the final message is not in the transcript yet.
    reply = call.event.last_assistant_message if isinstance(call.event, events.Stop) else ""
    return await _save(runtime, call, "end", reply)


async def save_report(runtime: Runtime, call: Call[events.SubagentStop]) -> Reply | None:
    if not call.event.agent_type:  # compaction's own has none
        return None
    return await _save(runtime, call, "subagent", call.event.last_assistant_message)


async def save_progress(runtime: Runtime, call: Call[events.Event]) -> Reply | None:
    return await _save(runtime, call, "checkpoint")


async def close_session(runtime: Runtime, call: Call[events.Event]) -> Reply | None:
    return await _save(runtime, call, "session-end")


async def collect_abandoned(runtime: Runtime, call: Call[events.Event]) -> Reply | None:
    """A killed terminal sends no event, so each new session looks for turns left open."""
    return await _save(runtime, call, "session-start")


# They run under an opt-out too, in order to record it.
HOOKS = [
    Hook(event, handler, saves=True, unconditional=True)
    for event, handler in (
        (events.SessionStart, collect_abandoned),
        (events.UserPromptSubmit, save_prompt),
        (events.SubagentStop, save_report),
        (events.Stop, save_ending),
        (events.StopFailure, save_ending),
        (events.Interrupt, save_ending),
        (events.PreCompact, save_progress),
        (events.SessionEnd, close_session),
    )
]


async def _save(
    runtime: Runtime, call: Call[events.Event], kind: Kind, text: str = ""
) -> Reply | None:
    event, recorder, outage = call.event, runtime.service(Recorder), runtime.service(CaptureOutage)
    if event.agent_id and kind != "subagent":
        return None
    is_wanted = optout.allows(call.kept, "memory") and recorder.policy.wants(attended=call.attended)
    if is_wanted:
        if not recorder.facts.is_followed(event.session_id):
            source = event.source if isinstance(event, events.SessionStart) else ""
            following = session_facts.Following.from_event(source, call.transcript_size)
            recorder.facts.follow(event.session_id, event.transcript_path, following)
        report: HookReport | None = await _report(runtime, call, kind, text)
    else:
        report = _opt_out(recorder, call)
    try:
        recorder.facts.write_held()
        if report:
            await runtime.jobs.add(CAPTURE_JOB, report)
    except DISK_FAULTS as error:
        if not call.payload:
            raise  # it is from the spool, where it is safer
        outage.begin(error, report)
    return outage.notice_for(call) if is_wanted else None


def _opt_out(recorder: Recorder, call: Call[events.Event]) -> HookReport | None:
    """Returns a report if some of the turn may be in the log already."""
    event = call.event
    if type(event).__name__ not in session_facts.OPT_OUT_EVENTS:
        return None
    if isinstance(event, events.SessionStart):
        recorder.facts.opt_out(event.session_id)
        return None
    recorder.facts.opt_out(event.session_id, event.prompt_id)
    is_followed = recorder.facts.is_followed(event.session_id)
    if not is_followed or isinstance(event, events.UserPromptSubmit):
        return None
    return HookReport(
        kind="opt-out", session=event.session_id, time=call.time, prompt_id=event.prompt_id
    )


async def _report(runtime: Runtime, call: Call[events.Event], kind: Kind, text: str) -> HookReport:
    event = call.event
    report = HookReport(
        kind=kind,
        session=event.session_id,
        time=call.time,
        prompt_id=event.prompt_id,
        transcript=event.transcript_path,
        size=call.transcript_size,
        cwd=call.cwd,
        start_folder=call.start_folder,
        unattended=not call.attended,
        host="" if call.host == CLAUDE else call.host,
    )
    if isinstance(event, events.SubagentStop):
        own = {"prompt_id": event.agent_id, "transcript": event.agent_transcript_path}
        report = replace(
            report, launcher=event.prompt_id, launcher_transcript=event.transcript_path, **own
        )
    if kind == "machine":
        report.text = text
    elif text and call.payload and (call.transcript_size or kind == "subagent"):
        runtime.service(HeldTexts)[event.session_id, call.time] = text
        report.digest = await _off_the_loop_if_long(digest_of, text)
    elif text:
        limit = PROMPT_CHARS if kind == "prompt" else REPLY_CHARS
        report.digest = await _off_the_loop_if_long(digest_of, text)
        await _off_the_loop_if_long(learn, text[:limit] + text[limit:][-limit:])
        report.text = await _off_the_loop_if_long(partial(clean_text, limit=limit), text)
    return report


async def _off_the_loop_if_long(work: Callable[[str], T], text: str) -> T:
    return work(text) if len(text) <= _QUICK_CHARS else await asyncio.to_thread(work, text)
