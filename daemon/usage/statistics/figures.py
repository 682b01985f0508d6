"""Sums and ratios of rolled-up rows. No I/O."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from typing import Any

from claude_hooks.daemon.hosts.events import EDIT_TOOLS
from claude_hooks.daemon.hosts.requests import HOUR_WRITES, MAIN, TOKENS
from claude_hooks.daemon.usage.statistics.ledger import UsageRow
from claude_hooks.providers.lazy_regex import lazy_regex

Figures = dict[str, Any]

RESEARCH_TOOLS = ("Read", "Grep", "Glob", "WebFetch", "WebSearch")

# Their prices relative to input. How the limits weigh them is not published.
# A write for an hour costs 2, of which `cache_write` has counted 1.25.
_WEIGHTS = {"input": 1, "output": 5, "cache_write": 1.25, HOUR_WRITES: 0.75}
_USUAL_READ_WEIGHT = 0.1
# By family: the version from which cache reads cost less, and their weight.
_CHEAPER_READS = {
    "opus": ((5, 5), 0.05),
    "sonnet": ((5, 5), 0.05),
    "fable": ((5, 1), 0.025),
    "mythos": ((5, 1), 0.025),
}
_MODEL = lazy_regex(r"claude-([a-z]+)-(\d+)(?:[-.](\d\d?)\b)?")
_PLAIN = (
    *("requests", *TOKENS, "thinking_tokens", "thinking_requests", "status_429", "status_5xx"),
    *("divergences", "rate_limit_replies", "warmups", "warmups_blocked", "priming", "scanned"),
)


def total(rows: Iterable[UsageRow]) -> Counter[str]:
    counts = Counter[str]()
    for row in rows:
        counts.update(row.counts)
    return counts


def grouped(rows: Iterable[UsageRow], key: Callable[[UsageRow], str]) -> dict[str, list[UsageRow]]:
    groups: dict[str, list[UsageRow]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def day_of(row: UsageRow) -> str:
    return date.fromtimestamp(row.quarter).isoformat()


def midnight(day: date, offset: int = 0) -> float:
    return datetime.combine(day + timedelta(days=offset), time()).timestamp()


def tokens(counts: Counter[str]) -> int:
    return sum(counts[name] for name in TOKENS)


def weighted(rows: Iterable[UsageRow]) -> float:
    return sum(
        row.counts["cache_read"] * _read_weight(row.model)
        + sum(row.counts[name] * weight for name, weight in _WEIGHTS.items())
        for row in rows
    )


def _read_weight(model: str) -> float:
    named = _MODEL.search(model)
    if named and named[1] in _CHEAPER_READS:
        since, weight = _CHEAPER_READS[named[1]]
        if (int(named[2]), int(named[3] or 0)) >= since:
            return weight
    return _USUAL_READ_WEIGHT


def family(counts: Counter[str], prefix: str) -> dict[str, int]:
    """Such as the tools, most counted first."""
    marked = ((name.partition(":"), count) for name, count in counts.most_common())
    return {name: count for (kind, _, name), count in marked if kind == prefix}


def calls(counts: Counter[str], *tools: str) -> int:
    return sum(counts[f"tool:{name}"] for name in tools)


def ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None


def cache_hit_rate(counts: Counter[str]) -> float | None:
    return ratio(counts["cache_read"], tokens(counts) - counts["output"])


def figures(rows: list[UsageRow]) -> Figures:
    counts = total(rows)
    delegated = total(row for row in rows if row.agent != MAIN)
    return {name: counts[name] for name in _PLAIN} | {
        "tokens": tokens(counts),
        "weighted_tokens": round(weighted(rows)),
        "cache_hit_rate": cache_hit_rate(counts),
        "subagent_share": ratio(tokens(delegated), tokens(counts)),
        "tool_calls": sum(family(counts, "tool").values()),
        "reads_per_edit": ratio(calls(counts, "Read"), calls(counts, "Edit", "MultiEdit")),
        "research_per_change": ratio(calls(counts, *RESEARCH_TOOLS), calls(counts, *EDIT_TOOLS)),
        "phrases_per_1k": ratio(1000 * sum(family(counts, "phrase").values()), counts["scanned"]),
    }
