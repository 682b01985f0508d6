"""Reading a time as people and other programs write it."""

import math
import re
from datetime import UTC, datetime
from typing import Any

from claude_hooks.client.common.errors import UserError
from claude_hooks.providers.lazy_regex import lazy_regex

_UNIX_TIME = lazy_regex(r"(?!(?:19|20)\d{10}(?:\d\d)?$)\d{9,}(?:\.\d*)?")  # not 202612251430
_ISO = lazy_regex(r"\d{4}-(?:\d\d-\d\d|W\d\d-\d)(?:[T_]\d\d:[\d:.]+(?:Z|[+-]\d\d:\d\d)?)?")
_DAY_OR_MONTH_FIRST = lazy_regex(r"(\d\d?)[/.-](\d\d?)[/.-]\d\d(?:\d\d)?\b")
_FILLERS = datetime(2000, 1, 1), datetime(2004, 3, 1)  # from which dateutil takes what is missing


def parse_time(value: Any) -> datetime:
    """A time with no zone is UTC. One that would need a guess raises UserError."""
    text = str(value).strip()
    try:
        if _ISO.fullmatch(text):  # dateutil knows no weeks, and would slow a large import down
            time = datetime.fromisoformat(text)
            return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
        return _from_unix_time(float(text)) if _UNIX_TIME.fullmatch(text) else _from_date(text)
    except (ValueError, OverflowError):
        raise UserError(f"time {text[:40]!r} is not a date; write it as 2026-12-25T14:30") from None


def _from_unix_time(number: float) -> datetime:
    while 1e11 < number < math.inf:  # milliseconds or finer
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _from_date(text: str) -> datetime:
    from dateutil import parser

    numeric = _DAY_OR_MONTH_FIRST.match(text)
    if numeric and int(numeric[1]) != int(numeric[2]) and max(map(int, numeric.groups())) <= 12:
        raise UserError(f"time {text[:40]!r} could have its day or month first; write YYYY-MM-DD")

    def zone(name: str | None, offset: int | None) -> int:
        if name and offset is None:  # CST alone is the name of three zones
            raise UserError(
                f"time {text[:40]!r} gives its zone by name; give an offset like +02:00"
            )
        return offset or 0

    plain = re.sub(r"\b(?:UTC|GMT)(?=[+-])", "", text)  # dateutil would reverse the sign
    time, otherwise = (parser.parse(plain, default=one, tzinfos=zone) for one in _FILLERS)
    if time != otherwise:
        raise ValueError("the year or the month is missing")
    return time.astimezone(UTC)
