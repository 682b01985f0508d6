"""The stretches of time that a query names: "yesterday", "in March", "on 7 May 2023"."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from claude_hooks.providers.lazy_regex import lazy_regex

DAY = 24 * 3600
Span = tuple[float, float]

_LONGEST_QUERY = 300  # in more text than this, a date is part of some pasted log
_SLACK = 3 * DAY  # things are told of a little after they happen

_MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(_MONTHS.split())
_NAMED = lazy_regex(
    rf"\b(?:(?P<before>\d\d?)(?:st|nd|rd|th)? (?:of )?|(?P<preposition>in|of|during|last|early) )?"
    rf"(?P<month>{_MONTH})\b(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>\d{{4}})\b)?"
)
_ISO = lazy_regex(r"\b(\d{4})-(\d\d)-(\d\d)\b")
_YEAR = lazy_regex(r"\b(?:in|during) (20\d\d)\b")
_DAYS_AGO = {
    "today": (0.7, 0),
    "this morning": (0.7, 0),
    "yesterday": (2, 0.3),
    "last night": (1.2, 0),
    "this week": (7, 0),
    "last week": (14, 3),
    "last month": (62, 14),
}
_RELATIVE = lazy_regex(rf"\b(?:{'|'.join(_DAYS_AGO)})\b")


def spans(text: str, now: float) -> list[Span]:
    return list(_spans(text.lower(), now)) if len(text) <= _LONGEST_QUERY else []


def _spans(text: str, now: float) -> Iterator[Span]:
    for phrase in _RELATIVE.findall(text):
        earliest, latest = _DAYS_AGO[phrase]
        yield now - earliest * DAY, now - latest * DAY
    for year in _YEAR.findall(text):
        yield _start(int(year), 1), _start(int(year) + 1, 1)
    for parts in _ISO.findall(text):
        with suppress(ValueError):
            yield _around(*map(int, parts))
    for found in _NAMED.finditer(text):
        month, day = _MONTHS.split().index(found["month"]) + 1, found["before"] or found["after"]
        if day or found["year"] or found["preposition"]:  # "may" and "march" are verbs too
            today = datetime.fromtimestamp(now, UTC)
            year = int(found["year"] or today.year - (month > today.month))
            with suppress(ValueError):
                yield _around(year, month, int(day)) if day else _month(year, month)


def _around(year: int, month: int, day: int) -> Span:
    start = _start(year, month, day)
    return start - _SLACK, start + DAY + _SLACK


def _month(year: int, month: int) -> Span:
    return _start(year, month), _start(year + month // 12, month % 12 + 1) + _SLACK


def _start(year: int, month: int, day: int = 1) -> float:
    return datetime(year, month, day, tzinfo=UTC).timestamp()
