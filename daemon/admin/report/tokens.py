"""The tokens that we added to Claude's input, and their share of it. Pure."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from claude_hooks.daemon.memory.recall.traces import COMPACTION, Trace

Json = dict[str, Any]


def injected(traces: Sequence[Trace], all_input: Json | None) -> Json:
    """`traces` are oldest first. `all_input` is from `usage input`, where that can be had."""
    tokens, times = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for trace in traces:
        for source, count in trace.tokens.items():
            tokens[source, trace.occasion] += count
            times[source, trace.occasion] += 1
    sources = [
        {"source": source, "occasion": occasion, "tokens": count, "times": times[source, occasion]}
        for (source, occasion), count in tokens.most_common()
    ]
    figures: Json = {"tokens": tokens.total(), "sources": sources, "share": None}
    if not (all_input and all_input["all"]):
        return figures
    if tokens.total() > all_input["new"]:
        return figures | {"why_no_share": "the transcripts lack some of this period's requests"}
    with_rereading = _with_rereading(traces, all_input["requests"])
    share = {
        "new_input": all_input["new"],
        "of_new_input": _share(tokens.total(), all_input["new"]),
        "all_input": all_input["all"],
        "with_rereading": with_rereading,
        "of_all_input": _share(with_rereading, all_input["all"]),
    }
    return figures | {"share": share}


def _share(part: int, whole: int) -> float:
    return round(min(part / max(whole, 1), 1), 5)


def _with_rereading(traces: Sequence[Trace], requests: list[Json]) -> int:
    """Each request sends the whole context again, so a token counts once for each that follows.

    Requests are known by the quarter of an hour, and all of that quarter's are taken to follow.
    A subagent is taken to make its even share of its session's subagents' requests.
    """
    requests_of: dict[tuple[str, bool], list[Json]] = defaultdict(list)
    for group in requests:
        requests_of[group["session"], group["is_main"]].append(group)
    subagents = Counter(session for session, _ in {(t.session, t.agent) for t in traces if t.agent})
    next_compaction: dict[str, float] = {}
    total = 0.0
    for trace in reversed(traces):
        groups = requests_of[trace.session, not trace.agent]
        if trace.agent:
            readings = sum(group["count"] for group in groups) / subagents[trace.session]
        else:
            end = next_compaction.get(trace.session)
            readings = _requests_between(groups, trace.time, end)
        total += sum(trace.tokens.values()) * max(readings, 1)
        if trace.occasion == COMPACTION and not trace.agent:
            next_compaction[trace.session] = trace.time
    return round(total)


def _requests_between(groups: list[Json], start: float, end: float | None) -> int:
    later = (group for group in groups if group["until"] > start)
    return sum(group["count"] for group in later if end is None or group["from"] < end)
