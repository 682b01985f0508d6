"""Places in a text: finding them cheaply, and masking them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

MASK = "[REDACTED]"


class Span(NamedTuple):
    start: int
    end: int
    distinctive: bool = False  # so unlike other text that it can be masked wherever it stands


class Triggers(Generic[T]):
    """Words that a text must hold before a rule is tried, which spares most texts most rules."""

    def __init__(self, rules_by_word: Mapping[str, T]) -> None:
        self._rules = rules_by_word
        self._ascii = [word for word in rules_by_word if word.isascii()]
        self._others = [word for word in rules_by_word if not word.isascii()]

    def present(self, lower: str) -> list[tuple[str, T]]:
        if lower.isascii():
            words = list(filter(lower.__contains__, self._ascii))
        else:
            # One dash or arrow makes a text twice as wide, and slower to search.
            narrow = lower.encode("ascii", "replace").decode()
            words = list(filter(narrow.__contains__, self._ascii))
            if self._others and regex(r"[\u00c0-\u1fff\u3040-\ud7af]").search(lower):
                words += filter(lower.__contains__, self._others)
        return [(word, self._rules[word]) for word in words]


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compiled at first use: most texts need few patterns, and compiling all would slow a start."""
    return re.compile(pattern)


def lowered(text: str) -> str:
    """In lower case, with every character still in its place."""
    return text.replace("İ", "i").lower()


def places_of(word: str, text: str) -> Iterator[int]:
    place = text.find(word)
    while place >= 0:
        yield place
        place = text.find(word, place + len(word))


def masked(text: str, spans: Iterable[Span], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]`, with one mask for each group of overlapping spans."""
    end = len(text) if end is None else end
    parts: list[str] = []
    position = start
    for span in sorted(spans):
        if span.end <= position or span.start >= end:
            continue
        if span.start > position or not parts:
            parts += [text[position : span.start], MASK]
        position = span.end
    return "".join(parts) + text[position:end]
