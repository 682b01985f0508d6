"""What the dashboard shows, from the same rows and sums as `usage`. In the worker."""

from collections.abc import Callable
from datetime import date, datetime, timedelta

from claude_hooks.daemon.usage.statistics import reports, weeks
from claude_hooks.daemon.usage.statistics.figures import (
    Figures,
    day_of,
    family,
    figures,
    grouped,
    tokens,
    total,
)
from claude_hooks.daemon.usage.statistics.ledger import UsageRow
from claude_hooks.daemon.usage.statistics.reports import UsageData, with_share
from claude_hooks.daemon.workspace.project_names import short_names

_MOST_RANKED = 7  # with the row for the others


def overview_of(usage: UsageData, days: int, weeks_back: int, project: str) -> Figures:
    """Without `days`, of a week of the limit. `project` is as `usage --by project` shows it."""

    def rows_of(start: float, end: float) -> list[UsageRow]:
        rows = usage.rows(start, end)
        project_of = reports.keys_for(usage, rows)["project"]
        return [row for row in rows if project in ("", project_of(row))]

    start, end = reports.period_of(usage, days, weeks_back)
    rows, limit = rows_of(start, end), reports.weekly_limit(usage)
    keys, by_day = reports.keys_for(usage, rows), grouped(rows, day_of)
    names = short_names({*map(keys["project"], rows)})
    return {
        "start": reports.stamp(start),
        "end": reports.stamp(end),
        "total": with_share(rows, limit),
        "today": with_share(rows_of(*reports.period_of(usage, 1, 0)), limit),
        "week": with_share(rows_of(*reports.period_of(usage, 0, 0)), limit),
        "days": [
            {"day": day} | with_share(by_day.get(day, []), limit) for day in _days(start, end)
        ],
        "hours": _hours(rows) if days == 1 else None,
        "models": _ranked(_tokens_by(rows, keys["model"])),
        "agents": _ranked(_tokens_by(rows, keys["agent"])),
        "projects": _ranked(_tokens_by(rows, lambda row: names[keys["project"](row)])),
        "tools": _ranked(family(total(rows), "tool")),
        "phrases": reports.phrase_rows(rows, day_of),
        "betas": _with_drift(reports.betas(usage.rows())),
        "limits": weeks.burn(usage.limits),
        "health": reports.health(usage, date.today()),
    }


def _days(start: float, end: float) -> list[str]:
    first, last = date.fromtimestamp(start), date.fromtimestamp(end - 1)
    return [str(first + timedelta(days=n)) for n in range((last - first).days + 1)]


def _hours(rows: list[UsageRow]) -> list[Figures]:
    by_hour = grouped(rows, lambda row: f"{datetime.fromtimestamp(row.quarter):%H}:00")
    hours = (f"{hour:02}:00" for hour in range(24))
    return [{"hour": hour} | figures(by_hour.get(hour, [])) for hour in hours]


def _tokens_by(rows: list[UsageRow], key: Callable[[UsageRow], str]) -> dict[str, int]:
    return {name: tokens(total(group)) for name, group in grouped(rows, key).items()}


def _ranked(counts: dict[str, int]) -> list[Figures]:
    """The largest first, and then one row for the others, so that the rows add up to the whole."""
    ordered = sorted(counts.items(), key=lambda pair: pair[1], reverse=True)
    if len(ordered) > _MOST_RANKED:
        ordered, rest = ordered[: _MOST_RANKED - 1], ordered[_MOST_RANKED - 1 :]
        ordered.append((f"{len(rest):,} others", sum(count for _, count in rest)))
    return [{"name": name, "count": count} for name, count in ordered]


def _with_drift(betas: list[Figures]) -> list[Figures]:
    """Whether each has come since the first day on record, or gone before the last."""
    first = min((one["first_seen"][:10] for one in betas), default="")
    last = max((one["last_seen"][:10] for one in betas), default="")

    def drift(beta: Figures) -> str:
        if beta["last_seen"][:10] < last:
            return "dropped"
        return "added" if beta["first_seen"][:10] > first else ""

    return [one | {"drift": drift(one)} for one in betas]
