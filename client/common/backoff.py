"""How long to wait before trying again."""

import math

_MOST_DOUBLINGS = 30  # so that a long outage cannot overflow


def pause_after(failures: int, first: float, longest: float = math.inf) -> float:
    """In seconds: `first` after one failure, and twice as long after each further one in a row."""
    return min(first * 2.0 ** min(failures - 1, _MOST_DOUBLINGS), longest)
