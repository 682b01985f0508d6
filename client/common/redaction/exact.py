"""One secret that the user has named: its spellings, and where they stand in a text."""

import json
from collections.abc import Iterator
from html import escape
from os.path import commonprefix
from urllib.parse import quote

from .spans import MASK, Span, masked, places_of, regex

# Our own marks where a text was cut, which may have been in the middle of the secret.
_CUT_AFTER = r"…|\s\[…\]|</(?:sub)?title>"
_CUT_BEFORE = r"\[…\]\s"
_SHORTEST_PART, _TELLING_PART = 6, 16


class ExactText:
    """It is found within longer words too, and only in the case in which it was given."""

    def __init__(self, secret: str) -> None:
        spellings = [secret, escape(secret, quote=False), escape(secret), quote(secret, safe="")]
        spellings.append(" ".join(secret.split()))  # as a command or a summary is put on one line
        for only_ascii in (False, True):
            once = json.dumps(secret, ensure_ascii=only_ascii)[1:-1]
            spellings += [
                once,
                json.dumps(once, ensure_ascii=False)[1:-1],
                escape(once, quote=False),
            ]
        self.spellings = list(dict.fromkeys(spellings))
        # What a cut leaves counts from this length on. Less could as well be another word.
        self._part = min(max(_SHORTEST_PART, len(secret) // 2), _TELLING_PART)

    def spans(self, text: str) -> Iterator[Span]:
        for spelling in self.spellings:
            for start in places_of(spelling[: self._part], text):
                found = commonprefix([spelling, text[start : start + len(spelling)]])  # noqa: RUF071
                if found == spelling or regex(_CUT_AFTER).match(text, start + len(found)):
                    yield Span(start, start + len(found))
            yield from (Span(at, at + len(spelling)) for at in places_of(spelling, text))
            if "[…]" in text:
                yield from self._endings(spelling, text)

    def is_in(self, text: str) -> bool:
        return next(self.spans(text), None) is not None

    def is_in_any_case(self, text: str) -> bool:
        return any(one.casefold() in text.casefold() for one in self.spellings)

    def is_in_bytes(self, data: bytes) -> bool:
        return any(one.encode() in data for one in self.spellings)

    def masked(self, text: str) -> str:
        return masked(text, self.spans(text))

    def _endings(self, spelling: str, text: str) -> Iterator[Span]:
        for cut in regex(_CUT_BEFORE).finditer(text):
            for length in range(len(spelling) - 1, self._part - 1, -1):
                if text.startswith(spelling[-length:], cut.end()):
                    yield Span(cut.end(), cut.end() + length)
                    break


def is_like_the_mask(secret: str) -> bool:
    """Masking such a text would never end."""
    return MASK in secret or secret in MASK
