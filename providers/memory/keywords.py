"""The keyword index: FTS5 holds the postings, and BM25 is summed here, project by project."""

import json
import math
import zlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import apsw
from msgspec import Struct

from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory.records import Filter
from claude_hooks.providers.memory.terms import terms
from claude_hooks.providers.memory.text import plain, title

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.6  # BM25's k1 and b
_EXTRA_TITLE_COPIES = 2
_IMAGINED_MEMORIES = 10  # so that in a tiny project a matched term is not worth next to nothing
_MOST_TERMS = 32
_MOST_POSTINGS = 3000  # bounds a query's cost; the terms left out are the commonest
_MERGE = """INSERT INTO keywords (keywords, rank) SELECT 'usermerge', 2
    WHERE NOT EXISTS (SELECT 1 FROM keywords_config WHERE k = 'usermerge');
    INSERT INTO keywords (keywords, rank) VALUES ('merge', 32)"""  # pages at most

Floats = NDArray[dtypes.float32]
Whole = NDArray[dtypes.integer]
Sought = Sequence[Sequence[Collection[str]]]
"""Any of several demands, each met by a text that holds a term from every one of its sets."""


class Indexer:
    """Adds and removes memories within one transaction; `flush` ends the batch."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
        self._changes: Counter[str] = Counter()

    def add(self, row: int, project: int, found: Sequence[str]) -> None:
        """`found` are from `counted_terms`."""
        tokens = [f"{term}_{project}" for term in found]
        self._connection.execute(
            "INSERT INTO keywords (rowid, tokens) VALUES (?, ?)", (row, " ".join(tokens))
        )
        self._changes.update(set(tokens))

    def remove(self, row: int, project: int, text: str) -> None:
        self._connection.execute("DELETE FROM keywords WHERE rowid = ?", (row,))
        self._changes.subtract({f"{term}_{project}" for term in terms(plain(text))})

    def compact(self) -> None:
        """Rewrites the index in one piece: quicker to read, and without removed memories' words."""
        self._connection.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")

    def flush(self) -> None:
        changes = sorted(
            (_checksum(token), count) for token, count in self._changes.items() if count
        )
        self._connection.executemany(
            """INSERT INTO term_counts VALUES (?, ?)
            ON CONFLICT DO UPDATE SET memories = memories + excluded.memories""",
            changes,
        )
        self._connection.executemany(
            "DELETE FROM term_counts WHERE checksum = ? AND memories <= 0",
            [(checksum,) for checksum, count in changes if count < 0],
        )
        self._changes.clear()
        if changes:
            # A search reads every segment, and by itself FTS5 lets small writes pile up 16 a level.
            self._connection.execute(_MERGE)


class KeywordScores(Struct, frozen=True):
    """Arrays with one value for each memory that matched."""

    places: Whole  # in the index, ascending
    bm25: Floats
    matched: Floats  # the weight of the query's terms that occur in it
    matched_terms: Whole
    possible: float  # the weight of all the terms that were looked for
    weights: dict[str, float]  # of the terms that occur in the scope
    sought: list[str]  # those of them that were rare enough to be looked for


def score(
    connection: apsw.Connection,
    query: Mapping[str, float],
    projects: Sequence[int],
    positions: NDArray[dtypes.int32],
    relative_lengths: Floats,
) -> KeywordScores:
    """`positions` maps a row to its place in the arrays, or to -1."""
    size = len(relative_lengths)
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
    which, found, frequency = _postings(connection, list(tokens))
    places = positions[np.minimum(found, len(positions) - 1)]
    known = places >= 0
    places, frequency = places[known], frequency[known]
    worth = np.array(list(tokens.values()))[which[known]]
    gain = worth * saturated(frequency, relative_lengths[places])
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
    query = f"""SELECT row FROM (SELECT rowid AS found FROM keywords WHERE keywords MATCH ?
            ORDER BY rowid DESC LIMIT {_MOST_POSTINGS}) CROSS JOIN memories ON row = found
        WHERE ?2 = '[]' OR kind IN (SELECT value FROM json_each(?2)) LIMIT ?3"""
    values = match, json.dumps(wanted.kinds), limit
    return [row for (row,) in connection.execute(query, values)] if match else []


def rarity(count: int, size: int) -> float:
    """Of a term that `count` of `size` memories hold."""
    return math.log1p((size + _IMAGINED_MEMORIES - count + 0.5) / (count + 0.5))


def saturated(frequency: Whole, relative_lengths: Floats) -> NDArray[dtypes.floating]:
    damping = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_lengths
    return frequency * (_SATURATION + 1) / (frequency + _SATURATION * damping)


def counted_terms(text: str) -> tuple[list[str], int]:
    """As they are indexed, with the text's length in terms."""
    text = plain(text)
    body = terms(text)
    return body + terms(title(text)) * _EXTRA_TITLE_COPIES, len(body)


def _counts(
    connection: apsw.Connection, query: Mapping[str, float], projects: Sequence[int]
) -> dict[str, dict[str, int]]:
    """For each term that occurs: its tokens, and the number of memories that hold each."""
    wanted = {_checksum(f"{t}_{p}"): (t, f"{t}_{p}") for t in query for p in projects}
    homes: dict[str, dict[str, int]] = {}
    for checksum, count in connection.execute(
        "SELECT checksum, memories FROM json_each(?) JOIN term_counts ON checksum = value",
        (json.dumps(list(wanted)),),
    ):
        term, token = wanted[checksum]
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


def _checksum(token: str) -> int:
    """No text, so that a forgotten word leaves no trace. A collision only misjudges a weight."""
    data = token.encode()
    return zlib.crc32(data) << 16 | zlib.crc32(data[::-1]) & 0xFFFF
