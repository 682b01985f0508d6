"""`claude-hooks report`: gathering its figures."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

from msgspec.structs import replace

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.admin.report import tokens
from claude_hooks.daemon.admin.report.text import as_text
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.config import Guards
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.decision_log import DecisionLog
from claude_hooks.daemon.memory.classifiers.kinds import RULE, RULE_KINDS, SUGGESTION
from claude_hooks.daemon.memory.recall.traces import OPENED, Trace, Traces
from claude_hooks.daemon.memory.store.memories import Memories, required
from claude_hooks.daemon.memory.store.scope import Period, Scope
from claude_hooks.daemon.memory.text.gists import title_of
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.memory import browsing, rows
from claude_hooks.providers.memory.records import Filter

Json = dict[str, Any]

_USUAL_DAYS, _MOST_DAYS = 7, 366
_MOST_LISTED = 50
_STOPPING = ("deny", "ask", "block")


async def report(runtime: Runtime, caller: Caller, *, period: Period, scope: Scope) -> Report:
    """Show what was given to Claude, stored and stopped in the last week, and what it cost."""
    store, (start, end) = required(runtime).store, _span(period)
    if scope.global_:
        raise UserError("sessions run in projects; use --all for all of them")
    keys = await scope.keys_with_former(runtime, caller)
    own = None if keys is None else (keys[0],)
    traces = await runtime.service(Traces).between(keys, start, end)
    stored = await store.writer.run(browsing.counts_by_day, Filter(own, since=start, before=end))
    stored = [row for row in stored if row[1] not in RULE_KINDS]
    stopped = await _stopped(runtime, keys, start, end)
    all_input, why_no_share = await _all_input(runtime, caller, keys, start, end)
    first = await runtime.service(Traces).first_time()
    recalled = None if keys is None else (await scope.here(runtime, caller)).recalled_keys
    data: Json = {
        "start": _moment(start),
        "end": _moment(end),
        "project": keys and keys[0],
        "recorded_since": first and _moment(first),
        "injected": {"why_no_share": why_no_share} | tokens.injected(traces, all_input),
        "recall": _recall(traces),
        "given": await _tally(runtime, [t for t in traces if t.occasion != OPENED]),
        "opened": await _tally(runtime, [t for t in traces if t.occasion == OPENED]),
        "marked": await _marked(runtime, recalled, start, end),
        "stored": dict(_by_kind(stored).most_common()),
        "rules": await _rules(runtime, own, start, end),
        "guards": _guards(stopped) | {"log_days": runtime.config[Guards].log_days},
        "days": _days(start, end, traces, stored, stopped),
    }
    name = (await runtime.service(Projects).labeller())(keys[0]) if keys else "every project"
    return Report(data, as_text(data, name.removeprefix("path:")))


def _span(period: Period) -> tuple[float, float]:
    """Whole days, so that each day of a chart is one."""
    # The days are counted back from --until, where memory's commands count them from now.
    start, end = (period if period.since else replace(period, days=0)).span()
    if end and end > _midnight(date.today() + timedelta(days=1)):
        end = None
    last = date.today() if end is None else date.fromtimestamp(end - 1)
    if start is None:
        days = min(max(round(period.days or _USUAL_DAYS), 1), _MOST_DAYS + 1)
        start = _midnight(last - timedelta(days=days - 1))
    end = end or _midnight(last + timedelta(days=1))
    if start > time.time():
        raise UserError("that period has not begun")
    if (last - date.fromtimestamp(start)).days >= _MOST_DAYS:
        raise UserError(f"a report covers {_MOST_DAYS} days at most")
    return start, end


def _midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day).timestamp()


def _moment(when: float) -> str:
    return datetime.fromtimestamp(when).astimezone().isoformat(timespec="seconds")


async def _all_input(
    runtime: Runtime, caller: Caller, keys: list[str] | None, start: float, end: float
) -> tuple[Json | None, str]:
    """Or else why it is not known."""
    features, project = FeatureSet.of(runtime), keys[0] if keys else ""
    if not any(feature.name == "usage" for feature, _ in features.active()):
        return None, "usage is turned off; run `claude-hooks enable usage`"
    try:
        found = await features.run("usage input", caller, start=start, end=end, project=project)
    except (UserError, ProviderError) as error:
        return None, str(error)
    return found.data, "" if found.data["all"] else "no transcript has a request in this period"


def _recall(traces: Sequence[Trace]) -> Json:
    prompts = [trace for trace in traces if trace.occasion == "prompt"]
    return {
        "sessions": len({trace.session for trace in traces if trace.session}),
        "prompts": len(prompts),
        "prompts_given_memories": sum(bool(_recalled_in(trace)) for trace in prompts),
    }


def _recalled_in(trace: Trace) -> list[str]:
    """Without rules and pins, which every session gets."""
    return [one for one in trace.memories if one not in trace.rules]


async def _tally(runtime: Runtime, traces: Sequence[Trace]) -> Json:
    times = Counter(one for trace in traces for one in _recalled_in(trace))
    most = times.most_common(_MOST_LISTED)
    heirs = await runtime.service(Memories).store.heirs([one for one, _ in most])
    titles = {version.id: title_of(heir) for heir in heirs for version in heir.versions()}
    listed = [{"id": one, "times": count, "title": titles.get(one)} for one, count in most]
    return {"count": len(times), "times": times.total(), "memories": listed}


async def _marked(
    runtime: Runtime, projects: Sequence[str] | None, start: float, end: float
) -> list[Json]:
    names = list(map(rows.mark_anchor, ("wrong", "off-topic", "useful")))
    return [
        {"id": one.id, "verdict": one.mark.verdict, "title": title_of(one)}
        for one in await runtime.service(Memories).store.anchored(names, projects)
        if one.mark and start <= one.mark.time.timestamp() < end
    ]


def _by_kind(stored: list[tuple[str, str, int]]) -> Counter[str]:
    counts = Counter[str]()
    for _, kind, count in stored:
        counts[kind] += count
    return counts


async def _rules(runtime: Runtime, own: tuple[str] | None, start: float, end: float) -> Json:
    wanted = Filter(own and (*own, GLOBAL), RULE_KINDS, since=start, before=end)
    found = [one for one in await runtime.service(Memories).store.newest(wanted) if not one.author]
    return {
        name: [{"id": one.id, "title": title_of(one)} for one in found if one.kind == kind]
        for name, kind in (("made", RULE), ("suggested", SUGGESTION))
    }


async def _stopped(
    runtime: Runtime, keys: list[str] | None, start: float, end: float
) -> list[Json]:
    decisions = await asyncio.to_thread(runtime.service(DecisionLog).between, start, end)
    project_at = await runtime.service(Projects).locator()
    return [
        one
        for one in decisions
        if one.get("decision") in _STOPPING
        if keys is None or project_at(one.get("cwd", "")) in keys
    ]


def _guards(stopped: list[Json]) -> Json:
    def kind_of(one: Json) -> tuple[str, ...]:
        return tuple(one.get(name, "") for name in ("decision", "guard", "pattern"))

    latest = {kind_of(one): one.get("command", "") for one in stopped}
    return {
        "count": len(stopped),
        "rules": [
            dict(zip(("decision", "guard", "rule"), kind, strict=True))
            | {"times": times, "latest": latest[kind]}
            for kind, times in Counter(map(kind_of, stopped)).most_common(_MOST_LISTED)
        ],
    }


def _days(
    start: float,
    end: float,
    traces: Sequence[Trace],
    stored: list[tuple[str, str, int]],
    stopped: list[Json],
) -> list[Json]:
    first, last = date.fromtimestamp(start), min(date.fromtimestamp(end - 1), date.today())
    dates = (str(first + timedelta(days=n)) for n in range((last - first).days + 1))
    days: dict[str, Json] = {
        day: {"day": day, "tokens": Counter(), "given": 0, "stored": 0, "stopped": 0}
        for day in dates
    }
    for trace in (one for one in traces if one.occasion != OPENED):
        if day := days.get(str(date.fromtimestamp(trace.time))):
            day["tokens"].update(trace.tokens)
            day["given"] += len(_recalled_in(trace))
    for name, _, count in stored:
        if day := days.get(name):
            day["stored"] += count
    for one in stopped:
        if day := days.get(str(datetime.fromisoformat(one["timestamp"]).astimezone().date())):
            day["stopped"] += 1
    return [day | {"tokens": dict(day["tokens"])} for day in days.values()]


COMMANDS = [Command("report", report, reads=True)]
