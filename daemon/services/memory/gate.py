"""Whether a hit is good enough to be injected unasked. The numbers belong to the built-in model."""

from .query import Query
from .search import Hit

MIN_SUBJECT_WORDS = 2

_KEYWORD_BONUS = 0.2
_ENOUGH_EVIDENCE = 0.55
_ENOUGH_COVERAGE = 0.5


def passes(hit: Hit, query: Query) -> bool:
    if hit.cosine is None or query.foreign:
        return hit.matched_terms >= 2 and hit.coverage >= _ENOUGH_COVERAGE
    return hit.cosine + _KEYWORD_BONUS * hit.keyword_strength >= _ENOUGH_EVIDENCE
