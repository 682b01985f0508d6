"""A usage table as text, and as CSV."""

import csv
import io
from datetime import datetime
from typing import Any

from claude_hooks.daemon.core.framing import aligned, counted

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_NOTES = {
    "rate_limit_replies": "rate-limit replies",
    "warmups_blocked": "warm-ups blocked",
    "priming": "requests that look like SDK priming",
}


def as_text(data: dict[str, Any]) -> str:
    by, whole = data["by"], data["total"]
    start, end = (datetime.fromisoformat(data[name]) for name in ("start", "end"))
    lines = [f"{start:%a %Y-%m-%d %H:%M} to {end:%a %Y-%m-%d %H:%M}"]
    if not data["rows"]:
        return f"{lines[0]}: no requests. They are counted from Claude Code's transcripts."
    head = [by.title(), "Requests", "Input", "Output", "Cache write", "Cache read", "Cache hits"]
    rows = [[*head, "Subagents", "Of limit"], *(_cells(row[by], row) for row in data["rows"])]
    has_limit = whole["weekly_limit_share"] is not None
    lines.append(
        aligned(row[: None if has_limit else -1] for row in [*rows, _cells("Total", whole)])
    )
    notes = [f"{whole[name]:,} {words}" for name, words in _NOTES.items() if whole[name]]
    if data["skipped_lines"]:
        notes.append(f"{counted(data['skipped_lines'], 'unreadable line')} skipped")
    if notes:
        lines.append(f"Also: {', '.join(notes)}.")
    for name, label in (("five_hour", "5-hour"), ("seven_day", "7-day")):
        if window := data["limits"][name]:
            reset = (
                window.get("reset_utc") and datetime.fromisoformat(window["reset_utc"]).astimezone()
            )
            said = f"The {label} limit is {window['utilization']:.0%} used"
            said += f", and resets {reset:%a %H:%M}" if reset else ""
            lines.append(
                said
                + (
                    "; at this pace it runs out first"
                    if window.get("will_exhaust_before_reset")
                    else ""
                )
                + "."
            )
    hint = "Shares of the weekly limit need its present use: see `claude-hooks statusline install`."
    return "\n".join(lines + ([hint] if not has_limit else []))


def as_csv(data: dict[str, Any]) -> str:
    writer = csv.writer(output := io.StringIO(), lineterminator="\n")
    writer.writerow([data["by"], *data["total"]])
    writer.writerows(map(_inert, row.values()) for row in data["rows"])
    return output.getvalue().rstrip("\n")


def _inert(cell: object) -> object:
    """A spreadsheet must not take a name for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" \n").startswith(_FORMULA) else cell


def _cells(name: str, row: dict[str, Any]) -> list[str]:
    counts = [_short(row[one]) for one in ("input", "output", "cache_write", "cache_read")]
    shares = [row[one] for one in ("cache_hit_rate", "subagent_share", "weekly_limit_share")]
    name = name if len(name) <= 48 else f"…{name[-47:]}"
    return [
        name,
        f"{row['requests']:,}",
        *counts,
        *("-" if s is None else f"{s:.1%}" for s in shares),
    ]


def _short(count: int) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M")):
        if count >= size:
            return f"{count / size:.2f}{unit}"
    return f"{count:,}"
