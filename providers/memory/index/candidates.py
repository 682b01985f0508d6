"""Finding the candidates for a query. Ranking them is the caller's business."""

from collections.abc import Callable, Mapping

import apsw
from msgspec import Struct

from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory.index import keywords
from claude_hooks.providers.memory.index.arrays import Array, Places, smallest
from claude_hooks.providers.memory.index.keywords import Floats, Whole
from claude_hooks.providers.memory.index.scope import Index
from claude_hooks.providers.memory.records import Filter
from claude_hooks.providers.memory.vectors import Matrix

_BY_KEYWORDS = 40
LATER_PASSAGE_HANDICAP = 0.1  # a long memory has more chances of a lucky passage
_WHOLE_SCOPE = 5000  # up to here, every memory is a candidate


class Spread(Struct, frozen=True):
    """How a score is distributed over the whole scope."""

    count: int
    mean: float
    deviation: float


class Candidates(Struct, frozen=True):
    """Arrays with one value for each candidate."""

    places: Places  # in the index, ascending
    columns: Mapping[str, Array]  # row, time, length, session and so on
    allowed: NDArray[dtypes.bool_]  # the others are here only as context for their neighbours
    previous: Whole  # the candidate before it in its session, or -1
    following: Whole
    bm25: Floats
    matched: Floats
    matched_terms: Whole
    cosine: Floats  # of its best passage; NaN where unknown
    handicapped: Floats
    passage: NDArray[dtypes.int64]
    embedded: NDArray[dtypes.bool_]
    possible: float
    term_weights: Mapping[str, float]
    sought: list[str]
    mean_length: float
    bm25_spread: Spread
    cosine_spread: Spread
    newest: float


def candidates(
    connection: apsw.Connection,
    index: Index,
    wanted: Filter,
    terms: Mapping[str, float],
    get_vector: Callable[[], Matrix | None],
    at_least: int,
    also: Places,
    is_hurried: bool,
) -> Candidates:
    """`also` are candidates however they match.

    The vector is asked for late, so that it is computed while the keywords are scored.
    """
    is_wanted = index.filter_for(connection, wanted)
    scores = keywords.score(connection, terms, index)
    hits = np.flatnonzero(is_wanted(scores.places))
    hits = hits[smallest(-scores.bm25[hits], max(_BY_KEYWORDS, at_least))]
    places = scores.places[hits[np.argsort(-scores.bm25[hits])]].astype(np.intp)
    places = np.concatenate([places, also])
    vector, similar = get_vector(), None
    if vector is not None and len(vector) == index.dimensions:
        similar = index.passages.similarities(connection, vector, is_wanted, places, is_hurried)
        places = np.concatenate([places, similar.places])
    if len(index) <= _WHOLE_SCOPE:
        places = np.flatnonzero(index.columns["present"])
    else:
        places = _with_neighbours(index, places)
    columns = {name: column[places] for name, column in index.columns.items()}

    matches = _found_at(places, scores.places)
    cosine, handicapped = np.full((2, len(places)), np.nan, np.float32)
    passage = np.zeros(len(places), np.int64)
    if similar:
        fair = similar.cosines - np.float32(LATER_PASSAGE_HANDICAP) * (similar.passages > 0)
        at = np.searchsorted(places, similar.places)
        np.fmax.at(handicapped, at, fair)
        np.fmax.at(cosine, at, similar.cosines)
        best = similar.cosines == cosine[at]
        passage[at[best]] = similar.passages[best]
    return Candidates(
        places=places,
        columns=columns,
        allowed=is_wanted(places),
        previous=_found_at(columns["previous"], places),
        following=_found_at(columns["following"], places),
        bm25=np.append(scores.bm25, np.float32(0))[matches],
        matched=np.append(scores.matched, np.float32(0))[matches],
        matched_terms=np.append(scores.matched_terms, 0)[matches],
        cosine=cosine,
        handicapped=handicapped,
        passage=passage,
        embedded=columns["embedded"],
        possible=scores.possible,
        term_weights=scores.weights,
        sought=scores.sought,
        mean_length=index.mean_length,
        bm25_spread=_spread(scores.bm25, len(index)),
        cosine_spread=_spread(similar.sample, len(similar.sample)) if similar else Spread(0, 0, 0),
        newest=index.newest,
    )


def _with_neighbours(index: Index, places: Places) -> Places:
    neighbours = (index.columns[side][places] for side in ("previous", "following"))
    wider = np.concatenate([places, *neighbours])
    return np.array(sorted(set(wider[wider >= 0].tolist())), np.intp)


def _found_at(wanted: Whole, ascending: Whole) -> Whole:
    """Where each of `wanted` stands in `ascending`, or -1."""
    at = np.searchsorted(ascending, wanted)
    return np.where(np.append(ascending, -2)[at] == wanted, at, -1)


def _spread(values: Floats, count: int) -> Spread:
    """Of `values` and as many zeros as make up `count`."""
    if not count:
        return Spread(0, 0, 0)
    mean = float(values.sum()) / count
    return Spread(count, mean, max(float(values @ values) / count - mean**2, 0) ** 0.5)
