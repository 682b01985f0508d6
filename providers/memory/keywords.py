"""The keyword index: FTS5 holds the postings, and BM25 is summed here, project by project."""

import json
import math
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import apsw
import numpy as np
from numpy.typing import NDArray

from .terms import terms
from .text import plain, title

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.6  # BM25's k1 and b
_EXTRA_TITLE_COPIES = 2
_IMAGINED_MEMORIES = 10  # so that in a tiny project a matched term is not worth next to nothing
_MOST_TERMS = 32
_MOST_POSTINGS = 16_000  # bounds a query's cost; the terms left out are the commonest

Floats = NDArray[np.float32]


class Indexer:
    """Adds and removes memories within one transaction; `flush` ends the batch."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
        self._changes: Counter[str] = Counter()

    def add(self, row: int, project: int, text: str) -> int:
        """Returns the text's length in terms."""
        text = plain(text)
        body = terms(text)
        tokens = [f"{t}_{project}" for t in body + terms(title(text)) * _EXTRA_TITLE_COPIES]
        self._connection.execute(
            "INSERT INTO keywords (rowid, tokens) VALUES (?, ?)", (row, " ".join(tokens))
        )
        self._changes.update(set(tokens))
        return len(body)

    def remove(self, row: int, project: int, text: str) -> None:
        self._connection.execute("DELETE FROM keywords WHERE rowid = ?", (row,))
        self._changes.subtract({f"{term}_{project}" for term in terms(plain(text))})

    def purge(self) -> None:
        """Rewrites the index, in which a removed memory's words would otherwise linger."""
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


@dataclass(frozen=True)
class KeywordScores:
    """Arrays with one value for each memory in scope."""

    bm25: Floats
    matched: Floats  # the weight of the query's terms that occur in it
    matched_terms: NDArray[np.int16]
    possible: float  # the weight of all the terms that were looked for
    weights: dict[str, float]  # of the terms that occur in the scope


def score(
    connection: apsw.Connection,
    query: Mapping[str, float],
    projects: Sequence[int],
    positions: NDArray[np.int32],
    relative_lengths: Floats,
) -> KeywordScores:
    """`positions` maps a row to its place in the arrays, or to -1."""
    size = len(relative_lengths)
    homes = _counts(connection, query, projects)

    def weight(term: str) -> float:
        count = min(sum(homes.get(term, {}).values()), size)
        return query[term] * math.log1p((size + _IMAGINED_MEMORIES - count + 0.5) / (count + 0.5))

    weights = {term: weight(term) for term in query}
    possible = sum(value for term, value in weights.items() if term not in homes)
    bm25, matched = np.zeros(size, np.float32), np.zeros(size, np.float32)
    matched_terms = np.zeros(size, np.int16)
    allowance, used = _MOST_POSTINGS, 0
    for term in sorted(homes, key=weights.__getitem__, reverse=True):
        cost = sum(homes[term].values())
        if used and (cost > allowance or used >= _MOST_TERMS):
            continue
        allowance, used, possible = allowance - cost, used + 1, possible + weights[term]
        for token in homes[term]:
            places, frequency = _postings(connection, token, positions)
            damping = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_lengths[places]
            gain = frequency * (_SATURATION + 1) / (frequency + _SATURATION * damping)
            bm25[places] += weights[term] * gain
            matched[places] += weights[term]
            matched_terms[places] += 1
    return KeywordScores(bm25, matched, matched_terms, possible, {t: weights[t] for t in homes})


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


def _postings(
    connection: apsw.Connection, token: str, positions: NDArray[np.int32]
) -> tuple[NDArray[np.int32], Floats]:
    # As one string: a Python tuple for each posting would cost more than the search.
    listed = connection.execute("SELECT group_concat(doc) FROM postings WHERE term=?", (token,)).get
    rows = np.fromstring(listed or "", np.int64, sep=",")
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    frequency = np.diff(starts, append=len(rows)).astype(np.float32)
    places = positions[np.minimum(rows[starts], len(positions) - 1)]
    return places[places >= 0], frequency[places >= 0]


def _checksum(token: str) -> int:
    """No text, so that a forgotten word leaves no trace. A collision only misjudges a weight."""
    data = token.encode()
    return zlib.crc32(data) << 16 | zlib.crc32(data[::-1]) & 0xFFFF
