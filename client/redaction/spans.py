"""Places in a text: finding them cheaply, and masking them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

MASK = "[REDACTED]"


class Span(NamedTuple):
    start: int
    end: int
    distinctive: bool = False  # so unlike other text that it can be masked wherever it stands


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
