"""Which hits are good enough to be injected unasked. The numbers belong to the built-in model."""

import math

from .search import Hit, Results

ENOUGH = 0.365

_SUBJECT_WORDS = 2
_COSINE_FOR_ONE_WORD = 0.6
_COVERAGE = 0.3
# A hit must stand out from the crowd: where many memories match about as well, a match says less.
_CROWD, _THINNEST_CROWD, _THICKEST_CROWD = 0.5, 0.3, 0.6
_KEYWORD_LEAD, _BM25_NOISE = 0.04, 3
# Once one hit is good enough, the prompt is known to be on topic, and close seconds may follow.
_FOLLOWER_SLACK, _FOLLOWER_RANGE, _FOLLOWER_FLOOR = 0.2, 0.3, 0.38
_ENOUGH_COVERAGE = 0.5  # without a vector


def has_subject(results: Results) -> bool:
    """A single word names one only if some memory is plainly about it."""
    words = results.query.subject_words
    nearest = max((hit.cosine or 0 for hit in results.hits), default=0)
    return words >= _SUBJECT_WORDS or (words == 1 and nearest >= _COSINE_FOR_ONE_WORD)


def evidence(hit: Hit, results: Results) -> float:
    if hit.cosine is None or results.query.foreign:
        covered = hit.matched_terms >= 2 and hit.coverage >= _ENOUGH_COVERAGE
        return ENOUGH * hit.coverage / _ENOUGH_COVERAGE if covered else 0
    lead = math.log((hit.bm25 + _BM25_NOISE) / (results.crowd_bm25 + _BM25_NOISE))
    keywords = _COVERAGE * hit.coverage + _KEYWORD_LEAD * min(max(lead, -1), 1)
    return hit.cosine + keywords - _crowding(results)


def bar(results: Results, caution: float) -> float:
    """The evidence that a hit of this search needs."""
    best = max((evidence(hit, results) for hit in results.hits), default=0)
    if best < (enough := ENOUGH + caution):
        return enough
    floor = _FOLLOWER_FLOOR - _crowding(results) + caution
    return min(enough, max(enough - _FOLLOWER_SLACK, best - _FOLLOWER_RANGE, floor))


def _crowding(results: Results) -> float:
    return _CROWD * min(max(results.crowd_cosine, _THINNEST_CROWD), _THICKEST_CROWD)
