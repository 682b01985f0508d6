"""Ordering candidates: keywords and meaning together. docs/measurements.md has the evidence."""

import numpy as np

from ....providers.memory.keywords import Floats
from ....providers.memory.reading import Candidates, Spread
from .query import Query

_KEYWORD_SHARE = 0.3
_FOREIGN_KEYWORD_SHARE = 0.9
# A few memories say little about what is typical, so these stand in for ten more.
_IMAGINED = 10
_TYPICAL_COSINE = Spread(_IMAGINED, 0.1, 0.1)
_TYPICAL_BM25 = Spread(_IMAGINED, 0.5, 1.5)


def scores(candidates: Candidates, query: Query) -> Floats:
    """Higher is better. Only their order, and their ratio to the best, mean anything."""
    by_keywords = _standardised(candidates.bm25, candidates.bm25_spread, _TYPICAL_BM25)
    by_meaning = _standardised(candidates.handicapped, candidates.cosine_spread, _TYPICAL_COSINE)
    # A memory that has no vector yet is judged by its keywords alone, and not marked down.
    by_meaning = np.where(np.isnan(by_meaning), _stand_in(candidates, by_keywords), by_meaning)
    share = _FOREIGN_KEYWORD_SHARE if query.foreign else _KEYWORD_SHARE
    fused: Floats = share * by_keywords + (1 - share) * by_meaning
    return fused


def _stand_in(candidates: Candidates, by_keywords: Floats) -> Floats:
    if not candidates.cosine_spread.count:
        return by_keywords
    return np.where(candidates.embedded, 0, by_keywords / 2)


def _standardised(values: Floats, seen: Spread, typical: Spread) -> Floats:
    count = seen.count + typical.count
    mean = (seen.count * seen.mean + typical.count * typical.mean) / count
    variance = (seen.count * seen.deviation**2 + typical.count * typical.deviation**2) / count
    return (values - np.float32(mean)) / np.float32(variance**0.5)
