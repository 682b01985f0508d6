"""One search, from text to ranked hits."""

from collections.abc import Mapping
from dataclasses import dataclass

import apsw
import numpy as np

from ....providers.memory import reading, rows
from ....providers.memory.index import smallest
from ....providers.memory.records import Filter, Memory
from ....providers.memory.sqlite import SqliteStore
from ..embedding import Embedding
from . import ranking
from .query import MAX_TOKENS, Query, analyse, clipped


@dataclass(frozen=True)
class Hit:
    memory: Memory
    score: float
    cosine: float | None
    keyword_strength: float  # BM25 as a share of what the query could score, at most 1
    coverage: float  # the share of the query's weight that occurs in the memory
    matched_terms: int
    passage: int  # the nearest in meaning


@dataclass(frozen=True)
class Results:
    query: Query
    hits: list[Hit]
    term_weights: Mapping[str, float]


async def search(
    store: SqliteStore, embedding: Embedding, text: str, wanted: Filter, count: int
) -> Results:
    text = clipped(text)
    usable = embedding.embedder is not None and embedding.embedder.name == store.embedder
    vector = embedding.embed_query(text, MAX_TOKENS) if usable else None

    def run(connection: apsw.Connection) -> Results:
        query = analyse(text)
        index = store.indexes.of(connection, wanted.projects)
        found = reading.candidates(
            connection, index, wanted, query.terms, vector.result if vector else lambda: None, count
        )
        scores = ranking.scores(found, query)
        eligible = np.flatnonzero(found.allowed & ((found.bm25 > 0) | ~np.isnan(found.cosine)))
        best = eligible[smallest(-scores[eligible], count)]
        best = best[np.lexsort((-found.columns["time"][best], -scores[best]))]
        best_rows = found.columns["row"][best].tolist()
        memories = rows.select(connection, *rows.among("row", best_rows))
        hits = [
            _hit(memories[row], found, float(scores[at]), at)
            for row, at in zip(best_rows, best.tolist(), strict=True)
            if row in memories
        ]
        return Results(query, hits, found.term_weights)

    return await store.reader.run(run)


def _hit(memory: Memory, found: reading.Candidates, score: float, at: int) -> Hit:
    possible = found.possible or 1
    return Hit(
        memory=memory,
        score=score,
        cosine=None if np.isnan(found.cosine[at]) else float(found.cosine[at]),
        keyword_strength=min(float(found.bm25[at]) / possible, 1),
        coverage=float(found.matched[at]) / possible,
        matched_terms=int(found.matched_terms[at]),
        passage=int(found.passage[at]),
    )
