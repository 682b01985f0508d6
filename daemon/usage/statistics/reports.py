"""The reports, worked out in the worker process."""

import time
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from claude_hooks.client.common.hosts import CLAUDE
from claude_hooks.daemon.hosts.requests import MAIN
from claude_hooks.daemon.usage import limits
from claude_hooks.daemon.usage.statistics import UsageConfig, weeks
from claude_hooks.daemon.usage.statistics.figures import (
    Figures,
    day_of,
    family,
    figures,
    grouped,
    midnight,
    ratio,
    total,
    weighted,
)
from claude_hooks.daemon.usage.statistics.ledger import (
    QUARTER,
    UsageRow,
    opened,
    rows_in,
    skipped_lines,
)

_LEAST_TO_MARK = 3  # one or two of anything are no trend


class UsageData(Struct, frozen=True):
    """All that a report needs from the daemon."""

    database: Path
    config: UsageConfig
    limits: dict[str, Any] | None
    projects: dict[str, str]  # keys, by folder

    def rows(self, start: float = 0, end: float = 1e12) -> list[UsageRow]:
        with opened(self.database) as connection:
            return rows_in(connection, start, end)


def table(usage: UsageData, by: str, days: int | None, weeks_back: int) -> Figures:
    """Without `days`, of a week of the limit."""
    reset = usage.config.weekly_reset, limits.last_weekly_reset(usage.limits)
    start, end = period_of(usage, days, weeks_back)
    rows, limit = usage.rows(start, end), weekly_limit(usage)

    def week(row: UsageRow) -> str:
        back = int((weeks.week_of(time.time(), *reset)[1] - 1 - row.quarter) // (7 * 86400))
        spans = (weeks.week_of(time.time(), *reset, n) for n in (back - 1, back, back + 1))
        first = next(one for one, last in spans if one <= row.quarter < last)
        return f"{datetime.fromtimestamp(first):%Y-%m-%d %H:%M}"

    groups = grouped(rows, week if by == "week" else keys_for(usage, rows)[by])
    lines = [{by: name} | with_share(group, limit) for name, group in groups.items()]
    if by not in ("day", "week"):
        lines.sort(key=lambda one: one["weighted_tokens"], reverse=True)
    with opened(usage.database) as connection:
        skipped = skipped_lines(connection)
    span = {name: stamp(when) for name, when in (("start", start), ("end", end))}
    more = {"limits": weeks.burn(usage.limits), "skipped_lines": skipped}
    return span | {"by": by, "rows": lines, "total": with_share(rows, limit)} | more


def period_of(usage: UsageData, days: int | None, weeks_back: int) -> tuple[float, float]:
    if days:
        return midnight(date.today(), 1 - days), midnight(date.today(), 1)
    reset = usage.config.weekly_reset, limits.last_weekly_reset(usage.limits)
    return weeks.week_of(time.time(), *reset, weeks_back)


def with_share(rows: list[UsageRow], limit: float) -> Figures:
    return figures(rows) | {"weekly_limit_share": ratio(_against_the_limit(rows), limit)}


def _against_the_limit(rows: list[UsageRow]) -> float:
    """It is Claude Code's. Other hosts' tokens are paid for apart."""
    return weighted(row for row in rows if not row.host)


def health(usage: UsageData, day: date) -> Figures:
    today = usage.rows(midnight(day), midnight(day, 1))
    before = usage.rows(midnight(day, -7), midnight(day))
    now, then, active = total(today), total(before), len(set(map(day_of, before)))
    measures = {"requests": (now["requests"], 1, then["requests"], active)}
    for name in ("status_429", "status_5xx", "divergences"):
        measures[name] = now[name], now["requests"], then[name], then["requests"]
    rates, earlier = {}, grouped(_scanned(before), _effort)
    for effort, rows in sorted(grouped(_scanned(today), _effort).items()):
        ours, theirs = _phrases(rows), _phrases(earlier.get(effort, []))
        rates[effort], measures[f"phrases:{effort}"] = 1000 * ours[0] / ours[1], (*ours, *theirs)
    marked = [
        name
        for name, (count, whole, old_count, old_whole) in measures.items()
        if count >= _LEAST_TO_MARK and old_whole and count * old_whole >= 2 * old_count * whole
    ]
    words = {"requests": "requests", "status_429": "429s", "status_5xx": "5xxs"}
    words["divergences"] = "model divergences"
    parts = [
        f"{word} {now[name]:,}" + (" ↑" if name in marked else "") for name, word in words.items()
    ]
    shown = [
        f"{e} {rate:.0f}" + (" ↑" if f"phrases:{e}" in marked else "") for e, rate in rates.items()
    ]
    if shown:
        parts.append(f"phrases per 1,000 replies: {', '.join(shown)}")
    if marked:
        parts.append("↑ twice the 7-day baseline or more")
    data = {"date": day.isoformat(), "phrases_per_1k": rates, "marked": marked}
    return data | {name: now[name] for name in words} | {"line": f"{day}: {' · '.join(parts)}"}


def phrase_rows(rows: list[UsageRow], day: Callable[[UsageRow], str]) -> list[Figures]:
    """Of the main agent, newest first."""
    return [
        {"date": name, "effort": effort, "n": counts["scanned"], "counts": family(counts, "phrase")}
        for name, daily in reversed(grouped(_scanned(rows), day).items())
        for effort, group in sorted(grouped(daily, _effort).items())
        for counts in [total(group)]
    ]


def betas(rows: list[UsageRow]) -> list[Figures]:
    found: dict[str, Figures] = {}
    for row in rows:
        for name, count in family(row.counts, "beta").items() if row.counts["proxied"] else ():
            one = found.setdefault(
                name, {"token": name, "first_seen": stamp(row.quarter), "requests": 0}
            )
            one |= {"last_seen": stamp(row.quarter), "requests": one["requests"] + count}
    return sorted(
        found.values(), key=lambda one: (one["last_seen"], one["first_seen"]), reverse=True
    )


def weekly_limit(usage: UsageData) -> float:
    """In weighted tokens; 0 if unknown. What the API said was used is spread over what we saw."""
    window = limits.windows_in(usage.limits).get("seven_day")
    if usage.config.weekly_limit or not window or window.used <= 0:
        return usage.config.weekly_limit
    start, _ = weeks.week_of(
        time.time(), "" if window.resets else usage.config.weekly_reset, window.resets
    )
    return (
        _against_the_limit(usage.rows(start, limits.heard_at(usage.limits) + QUARTER)) / window.used
    )


def keys_for(usage: UsageData, rows: list[UsageRow]) -> dict[str, Callable[[UsageRow], str]]:
    folders = {row.session: row.folder for row in reversed(rows) if row.folder and row.session}
    names: dict[str, str] = {"": "(unknown)"}

    def project(row: UsageRow) -> str:
        """The proxy knows only the session."""
        if (folder := row.folder or folders.get(row.session, "")) not in names:
            places = map(str, (Path(folder), *Path(folder).parents))
            key = next((usage.projects[one] for one in places if one in usage.projects), folder)
            names[folder] = key.removeprefix("path:")
        return names[folder]

    return {
        "day": day_of,
        "session": lambda row: row.session or "(unknown)",
        "model": lambda row: row.model or "(unknown)",
        "agent": lambda row: row.agent,
        "host": lambda row: row.host or CLAUDE,
        "project": project,
    }


def _scanned(rows: list[UsageRow]) -> list[UsageRow]:
    return [row for row in rows if row.counts["scanned"] and row.agent == MAIN]


def _effort(row: UsageRow) -> str:
    return row.effort or "(unset)"


def _phrases(rows: list[UsageRow]) -> tuple[int, int]:
    return sum(family(counts := total(rows), "phrase").values()), counts["scanned"]


def stamp(when: float) -> str:
    return datetime.fromtimestamp(when).astimezone().isoformat(timespec="seconds")
