"""Which hits are good enough to be injected unasked. The numbers belong to the built-in model."""

import math

from .search import Hit, Results

MIN_SUBJECT_WORDS = 2
ENOUGH = 0.448

_STRENGTH, _COVERAGE, _RARITY = 0.1, 0.3, 0.02
# Where many memories are about as near, being near says less.
_CROWD, _THINNEST_CROWD, _THICKEST_CROWD = 0.5, 0.2, 0.6
# Once one hit is good enough, the prompt is known to be on topic, and close seconds may follow.
_FOLLOWER_SLACK, _FOLLOWER_RANGE = 0.12, 0.25
_ENOUGH_COVERAGE = 0.5  # without a vector


def evidence(hit: Hit, results: Results) -> float:
    if hit.cosine is None or results.query.foreign:
        return ENOUGH * hit.coverage / _ENOUGH_COVERAGE * (hit.matched_terms >= 2)
    keywords = _STRENGTH * hit.keyword_strength + _COVERAGE * hit.coverage
    crowd = min(max(results.crowd, _THINNEST_CROWD), _THICKEST_CROWD)
    return hit.cosine + keywords + _RARITY * math.log1p(hit.bm25) - _CROWD * crowd


def bar(results: Results) -> float:
    """The evidence that a hit of this search needs."""
    best = max((evidence(hit, results) for hit in results.hits), default=0)
    if best < ENOUGH:
        return ENOUGH
    return min(ENOUGH, max(ENOUGH - _FOLLOWER_SLACK, best - _FOLLOWER_RANGE))
