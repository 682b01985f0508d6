"""`<private>` spans: where they are, and which parts of them could be recognised elsewhere."""

import re
from collections.abc import Iterator

from .known import LONGEST
from .spans import Span, regex
from .values import is_distinctive, is_placeholder, trimmed

_TAG = r"(?i)<(/?)\s{0,8}private(?:\s[^<>=]{1,20}=[^<>]{0,80})?\s{0,8}>"
_CALLED_A_TAG = r"(?i)[ -](?:tag|span|block|element|marker|section|wrapper)s?\b"
_NAME = r"\b(?=([A-ZÀ-ÞА-Я][^\W\d_]+ [A-ZÀ-ÞА-Я][^\W\d_]+))"  # any two capitalised words
_PHRASE_WORDS = 4
_PHRASE_CHARS = 20  # shorter runs of words, such as "and it is a", turn up in any text
_UNSPACED_PHRASE = r"[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]{6,}"
_MOST_LEARNT_CHARS = 20_000


def find_private(text: str) -> Iterator[tuple[Span, str]]:
    """Each span with its tags, and the text between them; none for one that is never closed."""
    opened: list[re.Match[str]] = []
    closed: list[tuple[re.Match[str], re.Match[str]]] = []
    for tag in regex(_TAG).finditer(text):
        if _is_quoted_alone(text, tag):
            continue
        if not tag[1]:
            opened.append(tag)
        elif opened:
            opening = opened.pop()
            while closed and closed[-1][0].start() > opening.start():
                closed.pop()  # nested in this one
            closed.append((opening, tag))
    for opening, closing in closed:
        yield Span(opening.start(), closing.end()), text[opening.end() : closing.start()]
    position, in_backticks = 0, False
    for tag in opened:
        for _ in regex("`+").finditer(text, position, tag.start()):
            in_backticks = not in_backticks
        position = tag.start()
        if not (in_backticks and text.find("`", tag.end()) >= 0) and not _is_mention(text, tag):
            yield Span(tag.start(), len(text)), ""
            return


def recognisable_parts(content: str) -> list[str]:
    """The whole if it is short, and its names, numbers and phrases, which a reply may quote."""
    content = regex(_TAG).sub(" ", content[:_MOST_LEARNT_CHARS]).strip()
    if is_placeholder(content) or not regex(r"\w").search(content):
        return []
    parts = [content] if len(content) <= LONGEST else []
    parts += regex(_NAME).findall(content)
    parts += filter(is_distinctive, map(trimmed, content.split()))
    for line in content.splitlines():
        words = line.split()
        for first in range(len(words) - _PHRASE_WORDS + 1):
            phrase = trimmed(" ".join(words[first : first + _PHRASE_WORDS]))
            if len(phrase) >= _PHRASE_CHARS:
                parts.append(phrase)
    for run in regex(_UNSPACED_PHRASE).findall(content):
        parts += (run[first : first + 6] for first in range(len(run) - 5))
    return parts


def _is_quoted_alone(text: str, tag: re.Match[str]) -> bool:
    """As in "`<private>`", but not in "`a`<private>`b`</private>"."""
    before, after = text[max(tag.start() - 2, 0) : tag.start()], text[tag.end() : tag.end() + 2]
    quote = before[-1:]
    if not quote or quote not in "`\"'" or after[:1] != quote:
        return False
    return not regex("[A-Za-z0-9]").search(before + after)


def _is_mention(text: str, tag: re.Match[str]) -> bool:
    """For a tag that is never closed: "the <private> tag", or a type such as `Key<Private>`."""
    is_type = "Private" in tag[0] and text[tag.start() - 1 : tag.start()].isalnum()
    return is_type or regex(_CALLED_A_TAG).match(text, tag.end()) is not None
