"""Removing secrets from text before it is written anywhere. Shared by the daemon and the spool."""

import math
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from .redaction.commands import find_in_commands
from .redaction.known import KnownSecrets
from .redaction.labels import find_labelled
from .redaction.private import find_private, recognisable_parts
from .redaction.shapes import find_key_blocks, find_tokens
from .redaction.spans import MASK, Span, lowered, masked, regex

__all__ = [
    "MASK",
    "knows_named",
    "learn",
    "learn_named",
    "mask_known",
    "mask_named",
    "redact",
    "redact_within",
    "remember_in",
    "save_known",
    "shorten",
]

_GAP = "\n[…]\n"
_MARGIN = 8192  # read beyond a cut, for the label or the end of a secret that the cut splits
_BLOB_CHARS = _MARGIN // 2
_PIECE_CHARS = 64_000  # a search holds the interpreter's lock, so long texts are learnt in pieces

_known = KnownSecrets()


def remember_in(path: Path) -> None:
    """From now on this process shares its known secrets, through this file, with the others."""
    global _known
    _known = KnownSecrets(path)


def save_known() -> None:
    """Writes the secrets that could not be written when they were learnt, or raises OSError."""
    _known.save()


def learn(text: str, deadline: float = math.inf) -> bool:
    """Remembers the labelled and private values, so that they are masked in any later text.

    False if `time.monotonic()` passed the deadline before all of the text was read.
    """
    for _, content in find_private(text):
        if time.monotonic() > deadline:
            return False
        _known.add(_spellings(recognisable_parts(content)))
    secrets: list[str] = []
    finished = True
    for piece in _pieces(text):
        if time.monotonic() > deadline:
            finished = False
            break
        secrets += _distinctive(piece, _find_by_setting(piece))
    _known.add(_spellings(secrets))
    return finished


def learn_named(spellings: Collection[str]) -> None:
    """Of a secret that the user has named. Those that were merely met never push it out."""
    _known.add(spellings, are_named=True)


def redact(text: str) -> str:
    text, private = _without_blocks(text)
    (spans,) = _find_secrets([text], private, remember=False)
    return masked(text, spans)


def redact_within(text: str, limit: int, *, remember: bool = False) -> str:
    """Redacted and cut to `limit` characters, at a cost that the limit bounds.

    With `remember`, it also learns from as much of the text as it reads.
    """
    text, private = _without_blocks(text)
    if len(text) > limit + 2 * _MARGIN:
        text = _with_short_blobs(text)
    if len(text) <= limit + 2 * _MARGIN:
        (spans,) = _find_secrets([text], private, remember)
        return shorten(masked(text, spans), limit)
    half = (limit - len(_GAP)) // 2
    head, tail = text[: half + _MARGIN], text[-half - _MARGIN :]
    in_head, in_tail = _find_secrets([head, tail], private, remember)
    head, tail = masked(head, in_head, end=half), masked(tail, in_tail, start=_MARGIN)
    return head[:half] + _GAP + tail[-half:]


def mask_known(text: str) -> str:
    """For text on its way out that was redacted when it was stored, before more was learnt."""
    return masked(text, _known.find(text))


def knows_named() -> bool:
    return _known.has_named()


def mask_named(text: str) -> str:
    """For text that was redacted elsewhere or earlier: only the secrets that the user has named."""
    return masked(text, _known.find(text, only_named=True))


def shorten(text: str, limit: int) -> str:
    """Keeps the beginning and the conclusion."""
    if len(text) <= limit:
        return text
    half = (limit - len(_GAP)) // 2
    return text[:half] + _GAP + text[-half:]


def _without_blocks(text: str) -> tuple[str, list[str]]:
    """Masks what may be of any length. Also returns the recognisable parts of private spans."""
    if "<" not in text and "-----" not in text:
        return text, []
    spans = list(find_key_blocks(text))
    parts: list[str] = []
    for span, content in find_private(text):
        spans.append(span)
        if len(parts) < 5000:  # `learn` reads them all; here the cost must be bounded
            parts += recognisable_parts(content)
    return masked(text, spans), parts


def _find_secrets(texts: list[str], private: list[str], remember: bool) -> list[list[Span]]:
    """For each of the parts of one text. What one labels is also found where another has it."""
    found = [_find_by_setting(text) for text in texts]
    labelled = [
        secret
        for text, spans in zip(texts, found, strict=True)
        for secret in _distinctive(text, spans)
    ]
    stores = [_known]
    if labelled or private:
        if not remember:
            stores.append(KnownSecrets())
        stores[-1].add(_spellings(labelled))
        stores[-1].add(_spellings(private))
    for text, spans in zip(texts, found, strict=True):
        spans += find_tokens(text)
        for store in stores:
            spans += store.find(text)
    return found


def _find_by_setting(text: str) -> list[Span]:
    lower = lowered(text)
    return [*find_labelled(text, lower), *find_in_commands(text, lower)]


def _distinctive(text: str, spans: Iterable[Span]) -> list[str]:
    return [text[span.start : span.end] for span in spans if span.distinctive]


def _spellings(secrets: Iterable[str]) -> dict[str, None]:
    """Each secret as it was written, and as a URL would spell it or had spelt it."""
    spellings: dict[str, None] = {}
    for secret in secrets:
        if MASK in secret or secret in MASK:
            continue
        spellings[secret] = None
        if " " not in secret:
            plain = regex("%([2-7][0-9A-Fa-f])").sub(lambda code: chr(int(code[1], 16)), secret)
            escaped = regex(r"[!-,/:-@\[-^`{-}]").sub(lambda sign: f"%{ord(sign[0]):02X}", plain)
            spellings[plain] = spellings[escaped] = None
    return spellings


def _with_short_blobs(text: str) -> str:
    """Drops the middle of each huge token, so that its label and its end fit in one margin."""
    kept, position = [], 0
    for probe in range(0, len(text), _BLOB_CHARS):
        if probe >= position:
            blob = regex(rf"[A-Za-z0-9_+/=.~%-]{{{_BLOB_CHARS},}}+").match(text, probe)
            if blob:
                kept += [text[position : probe + 256], "..."]
                position = blob.end() - 256
    return "".join(kept) + text[position:]


def _pieces(text: str) -> Iterator[str]:
    """They overlap, and end between lines or words where they can, so no secret is split."""
    start = 0
    while len(text) - start > _PIECE_CHARS:
        earliest, latest = start + _PIECE_CHARS // 2, start + _PIECE_CHARS
        end = text.rfind("\n", earliest, latest)
        if end < 0:
            end = max(text.rfind(sign, earliest, latest) for sign in " ,")
        if end < 0:
            end = latest
        yield text[start:end]
        start = end - 1000
    yield text[start:]
