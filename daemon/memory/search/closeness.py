"""Whether a hit is close to its query in itself, rather than only the nearest that there is."""

from claude_hooks.daemon.memory.search.search import Hit, Results

_CLOSE, _FITTING = 0.42, 0.365
_COVERAGE = 0.3
# A hit must stand out from the crowd: where many memories match about as well, a match says less.
_CROWD, _THINNEST_CROWD, _THICKEST_CROWD = 0.5, 0.3, 0.6
_WHOLE = 0.999
_CLOSE_COVERAGE = 0.5  # without a vector


def is_close(hit: Hit, results: Results) -> bool:
    return _closeness(hit, results) >= _CLOSE


def answers_search(hit: Hit, results: Results) -> bool:
    """Whoever searches for a word wants what holds it, however many do."""
    return hit.coverage >= _WHOLE or is_close(hit, results)


def fits(hit: Hit, results: Results, caution: float) -> bool:
    return _closeness(hit, results) >= _FITTING + min(caution, 0)


def is_related(hit: Hit, results: Results) -> bool:
    return _closeness(hit, results) > 0


def _closeness(hit: Hit, results: Results) -> float:
    if hit.cosine is None or results.query.foreign:
        covered = hit.matched_terms >= 2 and hit.coverage >= _CLOSE_COVERAGE
        return _CLOSE if covered else 0
    crowd = min(max(results.crowd_cosine, _THINNEST_CROWD), _THICKEST_CROWD)
    return hit.cosine + _COVERAGE * hit.coverage - _CROWD * crowd
