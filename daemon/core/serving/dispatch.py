"""Running the handlers of one hook event under its deadline."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.client import wire
from claude_hooks.client.common import optout
from claude_hooks.client.common.hosts import CLAUDE, LABELS, instead_of_asking, split_event
from claude_hooks.daemon.core.config import Context, Guards
from claude_hooks.daemon.core.feature import Call, Feature, Hook
from claude_hooks.daemon.core.feature_set import RunningFeatures
from claude_hooks.daemon.core.framing import titles_line
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.merge import Merged, Reply, merge
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.markers import Markers
from claude_hooks.daemon.core.serving.views import is_elsewhere
from claude_hooks.daemon.core.signals import HookAnswered
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.agent import Heard, without_claude_code
from claude_hooks.daemon.hosts.events import (
    Event,
    PreToolUse,
    SessionStart,
    StatusLine,
)
from claude_hooks.daemon.hosts.replies import Answer, Decision

E = TypeVar("E", bound=Event)

ECHO = b'{"hook_event_name": "claude-hooks doctor"'  # is sent back, to prove the wiring


class _Run(NamedTuple):
    feature: Feature
    hook: Hook
    call: Call[Event]


class Outcome(Struct, frozen=True):
    output: bytes = b""
    saved: bool = True  # if not, the shim spools the event
    call: Call[Event] | None = None  # these two are set if any handler was asked
    merged: Merged | None = None
    replies: Sequence[Reply] = ()
    later: Callable[[], Awaitable[None]] | None = None


async def handle(
    runtime: Runtime, fields: Mapping[str, str], env: Mapping[str, str], payload: bytes
) -> Outcome:
    host, name = split_event(fields.get("event", ""))
    if payload.startswith(ECHO):
        return Outcome(payload)
    if "oversized" in fields:
        report_oversized(runtime, name)
        return _unread(runtime, host, name)
    try:
        hear = partial(known.named(host).hear, payload, name, env)
        heard = await asyncio.to_thread(hear) if len(payload) > wire.LARGE else hear()
    except ValueError as error:
        if name == StatusLine.__name__:  # as when it is run by hand
            return await handle(runtime, fields, env, b"{}")
        runtime.problems.report(
            "payload",
            f"A {name or 'hook'} event could not be read and was passed over ({error})",
            f"if it recurs, update claude-hooks to match your {LABELS.get(host, host)}",
            incident=True,
        )
        return _unread(runtime, host, name)
    if not heard.events:
        return Outcome()
    env = env if host == CLAUDE else without_claude_code(env)
    call = call_for(heard.events[0], heard, time.time(), env, payload)
    pid = fields.get("parent") or env.get("CLAUDE_PID", "")
    call = replace(call, host=host, host_pid=pid, elsewhere=is_elsewhere(fields.get("view", "")))
    usual = call.event.deadlines.shim
    spare = max(float(fields.get("seconds", usual)) - usual, 0)
    return await dispatch(runtime, call, heard.events[1:], spare=spare)


def _unread(runtime: Runtime, host: str, name: str) -> Outcome:
    if name != "PreToolUse" or host not in LABELS:
        return Outcome()
    decision = unguarded(runtime, "the guards could not read this call")
    return Outcome(known.named(host).answer(PreToolUse(), Answer(decision=_fitted(decision, host))))


def _fitted(decision: Decision | None, host: str) -> Decision | None:
    if decision and decision.verdict == "ask" and not known.named(host).can_ask:
        return Decision("deny", instead_of_asking(host, decision.reason))
    return decision


def unguarded(runtime: Runtime, cause: str) -> Decision | None:
    if runtime.config[Guards].on_failure == "pass":
        return None
    return Decision("ask", f"claude-hooks: {cause}, and guards.on_failure is ask.")


def call_for(
    event: E, heard: Heard, at: float, env: Mapping[str, str], payload: bytes = b""
) -> Call[E]:
    start_folder = heard.start_folder
    cwd = (event.cwd or start_folder or env.get("PWD") or "/").replace("\0", "")
    cwd = os.path.realpath(cwd)
    start = cwd if start_folder in ("", cwd) else os.path.realpath(start_folder)
    size, is_lost = heard.transcript_size, heard.start_is_lost
    return Call(
        event, at, cwd, start, heard.attended, size, env, start_is_lost=is_lost, payload=payload
    )


def report_oversized(runtime: Runtime, event_name: str) -> None:
    runtime.problems.report(
        "oversized",
        f"A {event_name or 'hook'} event was over the limit of 32 MiB and passed unhandled",
        "none is needed; its turn is still read from the transcript",
        incident=True,
    )


async def dispatch(
    runtime: Runtime,
    call: Call[Event],
    also: Sequence[Event] = (),
    *,
    spooled: bool = False,
    spare: float = 0,
) -> Outcome:
    """`also` are further events of its kind that share its answer, as the files of one patch do.

    `spare` is how much longer than usual the shim waits, and so bounds any extra time.
    """
    event, features = call.event, RunningFeatures.of(runtime)
    kept = runtime.service(Markers).kept(call)
    hooks = [
        (feature, hook)
        for feature, hook in features.hooks_for(type(event))
        if any(map(hook.handles, (event, *also))) and (hook.saves or not spooled)
        if optout.allows(kept, feature.part) or hook.unconditional
    ]
    if isinstance(event, SessionStart) and event.source in ("compact", "clear"):
        await runtime.seen.reset(event.session_id, event.agent_id)
    elif isinstance(event, SessionStart) and event.source == "startup":
        runtime.seen.begin(event.session_id, event.agent_id)
    extra = max((hook.extra_seconds(runtime) for _, hook in hooks), default=0)
    seconds = event.deadlines.daemon + min(extra, spare)
    call = replace(call, deadline=time.monotonic() + seconds, kept=kept)
    calls = [call, *map(call.about, also)]
    runs = [_Run(*pair, one) for one in calls for pair in hooks if pair[1].handles(one.event)]
    if later := [run for run in runs if run.hook.later and not spooled]:
        runs = [run for run in runs if not run.hook.later]
    taken: dict[str, float] = {}
    tasks = await _start(runtime, runs, taken)
    if tasks:
        await asyncio.wait(tasks, timeout=seconds)
    late = {r.feature.name: seconds for r, task in zip(runs, tasks, strict=True) if not task.done()}
    for name, longest in (taken | late).items():
        runtime.latency[name, type(event).__name__].append(longest)
    replies, saved = [], not features.spool_must_wait()
    if call.elsewhere:
        replies.append(runtime.service(Markers).notice(call))
    absent = [f for f in features.declared if f.name in features.failed and f.part == "guards"]
    for (feature, hook, _), task in zip(runs, tasks, strict=True):
        if not _succeeded(runtime, feature, hook, task, seconds):
            saved = saved and not hook.saves
            if hook.guards:
                absent.append(feature)
        elif reply := task.result():
            replies.append(reply)
    if absent and isinstance(event, PreToolUse) and optout.allows(kept, "guards"):
        replies.append(Reply(decision=unguarded(runtime, f"{absent[0].name} gave no answer")))
    merged, output = _answer(runtime, call, replies)
    rest = partial(_run_later, runtime, later, seconds) if later else None
    return Outcome(output, saved, call, merged, replies, rest)


def _answer(runtime: Runtime, call: Call[Event], replies: Sequence[Reply]) -> tuple[Merged, bytes]:
    event, limits, agent = call.event, runtime.config[Context], known.named(call.host)
    budget = limits.session_start_chars if isinstance(event, SessionStart) else limits.prompt_chars
    merged = merge(replies, budget if event.takes_context else 0, agent.label)
    merged = replace(merged, decision=_fitted(merged.decision, call.host))
    titles = titles_line(merged.sections) if limits.show_titles and call.attended else ""
    notice = "\n".join(filter(None, (merged.notice, titles)))
    answer = Answer(merged.context, notice, merged.decision, merged.new_input, merged.title)
    return merged, agent.answer(event, answer)


async def follow_up(runtime: Runtime, outcome: Outcome, *, delivered: bool) -> None:
    """Once the shim has left."""
    if not (outcome.call and outcome.merged):
        return
    runtime.spawn_trailing(runtime.tell(HookAnswered(outcome.call, outcome.merged, delivered)))
    try:
        if delivered:
            await _confirm_delivery(runtime, outcome.call.event, outcome.merged, outcome.replies)
    finally:
        if outcome.later:
            await outcome.later()


async def _confirm_delivery(
    runtime: Runtime, event: Event, merged: Merged, replies: Sequence[Reply]
) -> None:
    await runtime.seen.add(event.session_id, event.agent_id, merged.keys)
    for reply in replies:
        if reply.on_delivered:
            await reply.on_delivered(merged.keys)


async def _run_later(runtime: Runtime, runs: Sequence[_Run], seconds: float) -> None:
    await runtime.jobs.give_way()
    deadline = time.monotonic() + seconds
    tasks = [
        asyncio.create_task(hook.handler(runtime, replace(call, deadline=deadline)))
        for _, hook, call in runs
    ]
    await asyncio.wait(tasks, timeout=seconds)
    for (feature, hook, _), task in zip(runs, tasks, strict=True):
        _succeeded(runtime, feature, hook, task, seconds)


async def _start(
    runtime: Runtime, runs: Sequence[_Run], taken: dict[str, float]
) -> list[asyncio.Task[Reply | None]]:
    """A task for each, in their order."""

    def start(run: _Run) -> asyncio.Task[Reply | None]:
        return asyncio.create_task(_timed(runtime, *run, taken))

    early = [start(run) if run.hook.first else None for run in runs]
    if any(early):
        await asyncio.sleep(0)  # so that the tasks which they spawn come before the others too
    return [task or start(run) for task, run in zip(early, runs, strict=True)]


async def _timed(
    runtime: Runtime, feature: Feature, hook: Hook, call: Call[Event], taken: dict[str, float]
) -> Reply | None:
    """Notes the time of the feature's slowest handler."""
    began = time.perf_counter()
    reply = await hook.handler(runtime, call)
    taken[feature.name] = max(taken.get(feature.name, 0), time.perf_counter() - began)
    return reply


def _succeeded(
    runtime: Runtime, feature: Feature, hook: Hook, task: asyncio.Task[Reply | None], seconds: float
) -> bool:
    key = f"hook.{feature.name}.{hook.event.__name__}.{hook.handler.__name__}"
    if not task.done():
        task.cancel()
        fault = f"missed its deadline of {seconds:g} s"
    elif task.cancelled():
        fault = "was cancelled"
    elif error := task.exception():
        log.error("%s failed", key, exc_info=error)
        fault = f"failed: {type(error).__name__}: {error}"
    else:
        runtime.problems.clear(key)
        return True
    runtime.problems.report(
        key,
        f"The {feature.name} feature's {hook.event.__name__} handler {fault}",
        "if it recurs, see `claude-hooks doctor` and `claude-hooks-daemon-ctl tail`",
        incident=True,
    )
    return False
