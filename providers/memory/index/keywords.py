"""Reading the keyword index: FTS5 holds the postings, and BM25 is summed here, by project."""

import json
import math
from collections.abc import Collection, Mapping, Sequence

import apsw
from msgspec import Struct

from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory.index.scope import Index
from claude_hooks.providers.memory.indexer import checksum
from claude_hooks.providers.memory.records import Filter
from claude_hooks.providers.memory.terms import terms

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.6  # BM25's k1 and b
_IMAGINED_MEMORIES = 10  # so that in a tiny project a matched term is not worth next to nothing
_MOST_TERMS = 32
_TERMS_OF_A_PHRASE = 8
_MOST_POSTINGS = 3000  # bounds a query's cost; the terms left out are the commonest
_NEWEST = f"""SELECT rowid AS found FROM keywords WHERE keywords MATCH ?
    ORDER BY rowid DESC LIMIT {_MOST_POSTINGS}"""

Floats = NDArray[dtypes.float32]
Whole = NDArray[dtypes.integer]
Sought = Sequence[Sequence[Collection[str]]]
"""Any of several demands, each met by a text that holds a term from every one of its sets."""


class KeywordScores(Struct, frozen=True):
    """Arrays with one value for each memory that matched."""

    places: Whole  # in the index, ascending
    bm25: Floats
    matched: Floats  # the weight of the query's terms that occur in it
    matched_terms: Whole
    possible: float  # the weight of all the terms that were looked for
    weights: dict[str, float]  # of the terms that occur in the scope
    sought: list[str]  # those of them that were rare enough to be looked for


def score(connection: apsw.Connection, query: Mapping[str, float], index: Index) -> KeywordScores:
    size, positions, projects = len(index), index.positions, index.project_numbers
    homes = _counts(connection, query, projects)

    def weight(term: str) -> float:
        count = min(sum(homes[term].values()), size) if term in homes else 0
        return query[term] * rarity(count, size)

    weights = {term: weight(term) for term in query}
    possible = sum(value for term, value in weights.items() if term not in homes)
    chosen: list[str] = []
    allowance = _MOST_POSTINGS
    for term in sorted(homes, key=weights.__getitem__, reverse=True):
        cost = sum(homes[term].values())
        if not chosen or (cost <= allowance and len(chosen) < _MOST_TERMS):
            chosen.append(term)
            allowance -= cost
    possible += sum(weights[term] for term in chosen)
    tokens = {token: weights[term] for term in chosen for token in homes[term]}
    read = _postings if allowance >= 0 else _newest_postings
    which, found, frequency = read(connection, list(tokens))
    places = positions[np.minimum(found, len(positions) - 1)]
    known = places >= 0
    places, frequency = places[known], frequency[known]
    worth = np.array(list(tokens.values()))[which[known]]
    gain = worth * saturated(frequency, index.columns["length"][places] / index.mean_length)
    hits, at = np.unique(places, return_inverse=True)
    return KeywordScores(
        places=hits,
        bm25=np.bincount(at, gain).astype(np.float32),
        matched=np.bincount(at, worth).astype(np.float32),
        matched_terms=np.bincount(at),
        possible=possible,
        weights={term: weights[term] for term in homes},
        sought=chosen,
    )


def holders(connection: apsw.Connection, sought: Sought, wanted: Filter, limit: int) -> list[int]:
    """The rows of those of the wanted projects and kinds that fit."""
    query = "SELECT number FROM json_each(?) JOIN projects ON projects.key = value"
    projects = [number for (number,) in connection.execute(query, (json.dumps(wanted.projects),))]
    match = " OR ".join(
        "("
        + " AND ".join(
            "(" + " OR ".join(f'"{t}_{project}"' for t in any_of) + ")" for any_of in all_of
        )
        + ")"
        for project in projects
        for all_of in sought
        if all_of and all(all_of)
    )
    query = f"""SELECT row FROM ({_NEWEST}) CROSS JOIN memories ON row = found
        WHERE ?2 = '[]' OR kind IN (SELECT value FROM json_each(?2))
        ORDER BY time DESC, row DESC LIMIT ?3"""
    values = match, json.dumps(wanted.kinds), limit
    return [row for (row,) in connection.execute(query, values)] if match else []


def citers(connection: apsw.Connection, phrase: str) -> list[int]:
    """The rows, in any project, that hold the phrase's longest terms, and so may hold it."""
    most = _TERMS_OF_A_PHRASE if " " in phrase else 1  # an id's parts are common, and slow to read
    longest = sorted(set(terms(phrase)), key=len)[-most:]
    match = " AND ".join(f'"{term}_"*' for term in longest)
    query = "SELECT rowid FROM keywords WHERE keywords MATCH ?"
    return [row for (row,) in connection.execute(query, (match,))] if match else []


def rarity(count: int, size: int) -> float:
    """Of a term that `count` of `size` memories hold."""
    return math.log1p((size + _IMAGINED_MEMORIES - count + 0.5) / (count + 0.5))


def saturated(
    frequency: Whole, relative_lengths: NDArray[dtypes.floating]
) -> NDArray[dtypes.floating]:
    damping = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_lengths
    return frequency * (_SATURATION + 1) / (frequency + _SATURATION * damping)


def _counts(
    connection: apsw.Connection, query: Mapping[str, float], projects: Sequence[int]
) -> dict[str, dict[str, int]]:
    """For each term that occurs: its tokens, and the number of memories that hold each."""
    wanted = {checksum(f"{t}_{p}"): (t, f"{t}_{p}") for t in query for p in projects}
    homes: dict[str, dict[str, int]] = {}
    for number, count in connection.execute(
        "SELECT checksum, memories FROM json_each(?) JOIN term_counts ON checksum = value",
        (json.dumps(list(wanted)),),
    ):
        term, token = wanted[number]
        homes.setdefault(term, {})[token] = count
    return homes


def _postings(connection: apsw.Connection, tokens: list[str]) -> tuple[Whole, Whole, Whole]:
    """For each memory that holds a token: which token, the memory's row, and how many times."""
    # As one string for each token: a Python tuple for each posting would cost more than the search.
    lists = connection.execute(
        "SELECT (SELECT group_concat(doc) FROM postings WHERE term = value) FROM json_each(?)",
        (json.dumps(tokens),),
    )
    parts = [np.fromstring(listed or "", np.int64, sep=",") for (listed,) in lists]
    which = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    found = np.concatenate([*parts, np.empty(0, np.int64)])
    first = np.ones(len(found) + 1, np.bool_)
    first[1:-1] = (found[1:] != found[:-1]) | (which[1:] != which[:-1])
    starts = np.flatnonzero(first)
    return which[starts[:-1]], found[starts[:-1]], starts[1:] - starts[:-1]


def _newest_postings(connection: apsw.Connection, tokens: list[str]) -> tuple[Whole, Whole, Whole]:
    """For a query whose rarest term is too common to read whole. Each counts as one occurrence."""
    lists = [_newest_holders(connection, f'"{token}"') for token in tokens]
    which = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return which, np.concatenate(lists), np.ones(len(which), np.int64)


def _newest_holders(connection: apsw.Connection, match: str) -> Whole:
    listed = connection.execute(f"SELECT group_concat(found) FROM ({_NEWEST})", (match,)).get
    return np.fromstring(listed or "", np.int64, sep=",")
