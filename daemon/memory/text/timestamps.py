"""Reading a time as people and other programs write it."""

import re
from datetime import UTC, datetime
from typing import Any

from claude_hooks.client.common.errors import UserError
from claude_hooks.providers.lazy_regex import lazy_regex

_DAY_OR_MONTH_FIRST = lazy_regex(r"(\d\d?)[/.-](\d\d?)[/.-]\d\d(?:\d\d)?\b")
_COMPACT_TIME = lazy_regex(r"((?:19|20)\d{6})(\d{4}|\d{6})")
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}


def parse_time(value: Any) -> datetime:
    """A time with no zone is UTC."""
    text = str(value).strip()
    if compact := _COMPACT_TIME.fullmatch(text):  # as Unix time it would be decades off
        text = "T".join(compact.groups())
    try:
        if re.fullmatch(r"\d{9,}(\.\d*)?", text):
            seconds = float(text)
            while seconds > 1e11:  # milliseconds or finer
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC)
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            time = _parse_loosely(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise UserError(f"time {text[:40]!r} is not a date; write it as 2026-12-25T14:30") from None


def _parse_loosely(text: str) -> datetime:
    from dateutil import parser

    numeric = _DAY_OR_MONTH_FIRST.match(text)
    if numeric and int(numeric[1]) != int(numeric[2]) and max(map(int, numeric.groups())) <= 12:
        raise UserError(f"time {text[:40]!r} could have its day or month first; write YYYY-MM-DD")

    def zone(name: str | None, offset: int | None) -> int | None:
        if offset is None and name and name not in _ZONES:
            raise UserError(f"time {text[:40]!r} names an unknown zone; give an offset like +02:00")
        return 3600 * _ZONES[name] if offset is None and name else offset

    text = re.sub(r"\b(?:UTC|GMT)(?=[+-])", "", text)  # dateutil would reverse the sign
    first, second = (
        parser.parse(text, default=default, tzinfos=zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 1))
    )
    if first != second:
        raise ValueError("the year or the month is missing")
    return first
