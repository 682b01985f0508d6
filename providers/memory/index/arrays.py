"""Array types and helpers that the parts of the index share."""

from collections.abc import Callable
from typing import Any

from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np

Array = NDArray[Any]
Places = NDArray[dtypes.intp]  # of memories, in an index
Mask = NDArray[dtypes.bool_]
IsWanted = Callable[[Array], Mask]  # of places


def smallest(values: NDArray[dtypes.number], count: int) -> Places:
    """Where the `count` smallest values stand, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    # The smallest of a sample bound the smallest of all, which leaves few to partition.
    step = max(len(values) // (64 * count), 1)
    near = np.flatnonzero(values <= np.partition(values[::step], count)[count])
    return near[np.argpartition(values[near], count - 1)[:count]]


def counting_up(counts: Array) -> Array:
    """0 to count - 1 for each count, joined."""
    starts: Array = np.repeat(counts.cumsum() - counts, counts)
    return np.arange(len(starts)) - starts


def with_room_for(array: Array, size: int, filler: int = 0) -> Array:
    """It grows by a quarter at least, so that adding to it costs little on average."""
    if size <= len(array):
        return array
    larger = np.full(size + size // 4, filler, array.dtype)
    larger[: len(array)] = array
    return larger
