"""The figures under the names of the predecessor's dashboard routes, by UTC day as there."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from claude_hooks.daemon.hosts.calls import AGENT_TOOLS
from claude_hooks.daemon.hosts.events import EDIT_TOOLS
from claude_hooks.daemon.hosts.requests import MAIN, SUBAGENT
from claude_hooks.daemon.usage.records import PHRASE_CATEGORIES
from claude_hooks.daemon.usage.statistics import reports, weeks
from claude_hooks.daemon.usage.statistics.figures import (
    RESEARCH_TOOLS,
    Figures,
    cache_hit_rate,
    calls,
    family,
    grouped,
    ratio,
    total,
)
from claude_hooks.daemon.usage.statistics.ledger import UsageRow

_TOKENS = {
    "input": "input",
    "output": "output",
    "cache_creation": "cache_write",
    "cache_read": "cache_read",
}
_DAILY = {
    "request_count": "requests",
    "warmup_count": "warmups",
    "warmup_blocked_count": "warmups_blocked",
    "synthetic_count": "synthetic",
    "model_divergence_count": "divergences",
    **{f"status_{name}": f"status_{name}" for name in ("2xx", "4xx", "5xx", "429")},
    **{f"total_{theirs}_tokens": ours for theirs, ours in _TOKENS.items()},
    **{f"total_{name}": name for name in ("req_bytes", "resp_bytes", "duration_ms")},
    "thinking_request_count": "thinking_requests",
    "total_thinking_delta_count": "thinking_deltas",
    "total_thinking_signature_bytes": "signature_bytes",
    "total_thinking_output_tokens": "thinking_tokens",
    "total_thinking_visible_delta_count": "thinking_visible",
    "total_thinking_redacted_delta_count": "thinking_redacted",
    **{f"total_sp_{name}": f"phrase:{name}" for name in PHRASE_CATEGORIES},
}
_WEEKLY = {
    **{
        name: name
        for name in ("requests", "warmups", "warmups_blocked", "status_429", "status_5xx")
    },
    **{name: name for name in ("thinking_requests", "thinking_visible", "thinking_redacted")},
    **{"input_tokens": "input", "output_tokens": "output", "thinking_sig_bytes": "signature_bytes"},
    **{"cache_creation": "cache_write", "cache_read": "cache_read"},
    **{f"sp_{name}": f"phrase:{name}" for name in PHRASE_CATEGORIES},
}


def answer(usage: reports.UsageData, route: str, days: int, day: date | None) -> Any:
    today = datetime.now(UTC).date()

    def rows(last: date, count: int) -> list[UsageRow]:
        end = datetime.combine(last, time(), UTC) + timedelta(days=1)
        return usage.rows((end - timedelta(days=count)).timestamp(), end.timestamp())

    state = {"ratelimit": usage.limits, "burn": weeks.burn(usage.limits)}
    match route:
        case "summary":
            week = total(rows(today, 7))
            last = _named(week, _WEEKLY) | _tools(week, "tool_{}")
            return {"today": next(iter(_daily(rows(today, 1))), None), "last_7d": last} | state
        case "daily":
            return _daily(rows(today, days))
        case "agents" | "models":
            return _shares(rows(day or today, 1), route)
        case "betas":
            return reports.betas(usage.rows())
        case "sp_effort":
            return list(map(_phrase_row, reports.phrase_rows(rows(today, days), _day)))
    return state | {"state": usage.limits}


def _day(row: UsageRow) -> str:
    return datetime.fromtimestamp(row.quarter, UTC).date().isoformat()


def _named(counts: Counter[str], names: dict[str, str]) -> Figures:
    return {theirs: counts[ours] for theirs, ours in names.items()}


def _daily(rows: list[UsageRow]) -> list[Figures]:
    return [
        {"date": day, "cache_hit_rate": cache_hit_rate(counts := total(group))}
        | _named(counts, _DAILY)
        | _tools(counts, "total_tool_{}_count")
        for day, group in reversed(grouped(rows, _day).items())
    ]


def _tools(counts: Counter[str], form: str) -> Figures:
    kinds = {"read": ("Read",), "edit": ("Edit", "MultiEdit"), "research": RESEARCH_TOOLS}
    more = {"mutation": EDIT_TOOLS, "bash": ("Bash",), "task": AGENT_TOOLS}
    n = {kind: calls(counts, *tools) for kind, tools in (*kinds.items(), *more.items())}
    n["total"] = sum(family(counts, "tool").values())
    return {form.format(kind): count for kind, count in n.items()} | {
        "read_edit_ratio": ratio(n["read"], n["edit"]),
        "research_mutation_ratio": ratio(n["research"], n["mutation"]),
        "read_pct": ratio(n["read"], n["total"]),
        "edit_pct": ratio(n["edit"], n["total"]),
    }


def _shares(rows: list[UsageRow], route: str) -> list[Figures]:
    names = {"request_count": "requests", "warmup_blocked_count": "warmups_blocked"}
    names |= {f"{theirs}_tokens": ours for theirs, ours in _TOKENS.items()}
    found = []
    for name, group in grouped(
        rows, lambda row: row.agent if route == "agents" else row.model
    ).items():
        agent = {"agent_name": name, "agent_type": MAIN if name == MAIN else SUBAGENT}
        own: Figures = agent if route == "agents" else {"model": name}
        found.append({"date": _day(group[0])} | own | _named(total(group), names))
    return sorted(found, key=lambda one: -one["request_count"])


def _phrase_row(row: Figures) -> Figures:
    found = row.pop("counts")
    counts = {f"sp_{name}": found.get(name, 0) for name in PHRASE_CATEGORIES}
    return row | counts | {f"{name}_per_1k": 1000 * n / row["n"] for name, n in counts.items()}
