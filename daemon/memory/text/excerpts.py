"""The stretch of a text that bears most on a query, in a given room."""

import textwrap
from collections.abc import Mapping

from claude_hooks.daemon.core.framing import cut
from claude_hooks.providers.memory.terms import unaccented

_TERMS_FOR_EXCERPT, _TERMS_TRIED = 10, 100
_LONGEST_SENTENCE = 240


def excerpt(sentences: list[str], room: int, weights: Mapping[str, float], nearest: str) -> str:
    """`nearest` is the passage that is nearest in meaning, if that is not the first."""
    text = " ".join(sentences)
    stems = stems_in(text, weights) if len(text) > room else {}
    opening = folded(text[:room])
    if len(text) <= room or not (nearest or any(stem not in opening for stem in stems)):
        return cut(text, room)
    sentences = [part for sentence in sentences for part in _in_parts(sentence)]
    start = _best_start(sentences, room, stems, nearest)
    if start == 0:
        return cut(text, room)
    opening = cut(sentences[0], room // 3) if room > 240 else ""
    rest = cut(" ".join(sentences[start:]), room - len(opening) - 3)
    return f"{opening.removesuffix('…')} … {rest}".lstrip()


def stems_in(text: str, weights: Mapping[str, float]) -> dict[str, float]:
    """The query's weightiest terms in the text. Substrings are near enough here, and cheap."""
    whole, found = folded(text), {}
    for term in sorted(weights, key=weights.__getitem__)[: -_TERMS_TRIED - 1 : -1]:
        if (len(term) > 2 or not term.isascii()) and (stem := term.removesuffix("i")) in whole:
            found[stem] = weights[term]
            if len(found) == _TERMS_FOR_EXCERPT:
                break
    return found


def folded(text: str) -> str:
    return unaccented(text).lower()


def _in_parts(sentence: str) -> list[str]:
    """Only at spaces, so that no name is broken."""
    if len(sentence) <= _LONGEST_SENTENCE:
        return [sentence]
    return textwrap.wrap(
        sentence, _LONGEST_SENTENCE // 2, break_long_words=False, break_on_hyphens=False
    )


def _best_start(sentences: list[str], room: int, weights: Mapping[str, float], nearest: str) -> int:
    """Where the stretch that holds most of the query begins. The opening wins a near tie."""
    matched = [set(filter(folded(sentence).__contains__, weights)) for sentence in sentences]
    bonus = max(weights.values(), default=1) / 2
    best, best_worth = 0, 0.0
    for start, sentence in enumerate(sentences):
        near = len(sentence) > 20 and sentence.rstrip(";") in nearest
        if start and not matched[start] and not near:
            continue
        covered, length = set(matched[start]), len(sentence)
        for at in range(start + 1, len(sentences)):
            length += len(sentences[at]) + 1
            if length > (room if start == 0 else room * 2 // 3):
                break
            covered |= matched[at]
        worth = (sum(weights[term] for term in covered) + near * bonus) * (1 if start else 1.5)
        if worth > best_worth:
            best, best_worth = start, worth
    return best
