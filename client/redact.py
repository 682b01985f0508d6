"""Removing secrets from text before it is written anywhere. Shared by the daemon and the spool."""

import re
from collections.abc import Collection

from .secret_rules import KEY_BLOCK, RULES, TOKEN, Judge, bare, is_odd

MASK = "[REDACTED]"
_GAP = "\n[…]\n"
_MARGIN = 8192
_REUSABLE_CHARS = range(4, 201)

_PRIVATE_TAG = re.compile(r"<(/?)\s{0,8}private(?:\s[^<>=]{1,20}=[^<>]{0,80})?\s{0,8}>", re.I)
_LONG_WORD = re.compile(r"[\w.:\\-]{15,}", re.ASCII)  # only these are searched for a key's shape
# A line runs on after a backslash, and where a label's value may stand on the next.
_LINE_END = re.compile(r"""\n(?<![\\:|>-]\n)(?<![\\:|>-]\r\n)(?![ \t"']{0,40}value)""")
_FLAGS = re.I | re.S
_RULES_BY_WORD = {
    word: [number for number, (its_words, _, _) in enumerate(RULES) if word in its_words]
    for words, _, _ in RULES
    for word in words
}


def redact(text: str) -> str:
    return _mask_values(_mask_spans(text, set()), set())


def redact_within(text: str, limit: int, found: set[str] | None = None) -> str:
    """Redacted and cut to `limit` characters, at a cost that the limit bounds.

    `found` receives the secrets that could be known again without their labels.
    """
    found = set() if found is None else found
    text = _mask_spans(text, found)
    if len(text) <= limit + 2 * _MARGIN:
        return shorten(_mask_values(text, found), limit)
    # A secret that the first, generous cut splits lies in the margin that the second cut drops.
    half = (limit - len(_GAP)) // 2
    head = _mask_values(text[: half + _MARGIN], found)
    tail = _mask_values(text[-half - _MARGIN :], found)
    return head[:-_MARGIN][:half] + _GAP + tail[_MARGIN:][-half:]


def without_secrets(text: str, secrets: Collection[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if secret not in MASK:
            text = text.replace(secret, MASK)
    return text


def shorten(text: str, limit: int) -> str:
    """Keeps the beginning and the conclusion."""
    if len(text) <= limit:
        return text
    half = (limit - len(_GAP)) // 2
    return text[:half] + _GAP + text[-half:]


def _mask_spans(text: str, found: set[str]) -> str:
    kept, position, depth = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            if not depth:
                kept += [text[position : tag.start()], MASK]
                position = tag.end()
            depth += 1
        elif depth:
            depth -= 1
            if not depth and len(span := text[position : tag.start()].strip()) in _REUSABLE_CHARS:
                found.update([span], filter(is_odd, map(bare, span.split())))
            position = position if depth else tag.end()
    if not depth:  # a span that is never closed runs to the end
        kept.append(text[position:])
    return KEY_BLOCK.sub(MASK, "".join(kept))


def _mask_values(text: str, found: set[str]) -> str:
    text = _LONG_WORD.sub(lambda word: TOKEN.sub(MASK, word[0]), text)
    present = list(filter(text.lower().__contains__, _RULES_BY_WORD))
    lines = _LINE_END.split(text) if present else [text]
    for number, line in enumerate(lines):
        words = filter(line.lower().__contains__, present)
        for rule in sorted({rule for word in words for rule in _RULES_BY_WORD[word]}):
            _, pattern, judge = RULES[rule]
            lines[number] = _apply(re.compile(pattern, _FLAGS), judge, lines[number], found)
    return "\n".join(lines)


def _apply(pattern: re.Pattern[str], is_secret: Judge, text: str, found: set[str]) -> str:
    def replace(match: re.Match[str]) -> str:
        name, value = text[match.start() : match.start("value")], match["value"]
        if not is_secret(value, name):
            return match[0]
        # A password such as "postgres" is also a word, which must survive elsewhere.
        if is_odd(secret := bare(value).rstrip(".")) and len(secret) in _REUSABLE_CHARS:
            found.add(secret)
        return name + MASK + text[match.end("value") : match.end()]

    return pattern.sub(replace, text)
