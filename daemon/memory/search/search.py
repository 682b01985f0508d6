"""One search, from text to ranked hits."""

import asyncio
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

import apsw
from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.memory.search import ranking
from claude_hooks.daemon.memory.search.surroundings import (
    OwnWork,
    Surroundings,
    own_and_newest,
    surroundings_of,
)
from claude_hooks.daemon.memory.text.query import MAX_TOKENS, Query, analyse, clipped, for_embedding
from claude_hooks.daemon.models.embedding.model import Model
from claude_hooks.providers.embedding import Vector
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory import rows
from claude_hooks.providers.memory.index import candidates
from claude_hooks.providers.memory.index.arrays import smallest
from claude_hooks.providers.memory.index.keywords import Floats
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.sqlite import SqliteStore

_CROWD_RANK = 10


LOCAL = "sqlite_vec"  # as a back end's name


class Hit(Struct, frozen=True):
    memory: Memory
    score: float
    match: float  # keywords and meaning together, in standard deviations above the scope's mean
    keyword_lead: float  # the same for keywords alone
    cosine: float | None  # marked down a little for any passage but the first
    bm25: float
    coverage: float  # the share of the query's weight that occurs in the memory
    matched_terms: int
    passage: int  # the nearest in meaning
    backends: tuple[str, ...] = (LOCAL,)  # that found it
    surroundings: Surroundings | None = None  # of a local one, for a question from a session


class Results(Struct, frozen=True):
    query: Query
    hits: list[Hit]
    term_weights: Mapping[str, float]
    crowd_cosine: float  # the tenth best of each, or 0
    crowd_bm25: float
    basis: candidates.Candidates  # these two let other back ends' finds be scored alike
    best_match: float
    own_work: OwnWork


class Question(Struct, frozen=True):
    """Text whose vector is already being computed, that being the slowest step of a search."""

    text: str
    vector: Future[Vector | None] | None
    context: Vector | None = None  # is added to it; the longer, the more it counts
    session: str | None = None  # that asks; the newest memories are then hits too

    def direction(self) -> Vector | None:
        vector = self.vector.result() if self.vector else None
        if self.context is None or (vector is not None and len(vector) != len(self.context)):
            return vector
        both = self.context if vector is None else vector + self.context
        return (both / np.linalg.norm(both)).astype(np.float32)

    async def awaited_direction(self) -> Vector | None:
        if self.vector and not self.vector.done():
            await asyncio.shield(asyncio.wrap_future(self.vector))
        return self.direction()


def question_for(model: Model | None, text: str, patience: float) -> Question:
    text = clipped(text)
    return Question(text, model.query(for_embedding(text), MAX_TOKENS, patience) if model else None)


async def search(
    store: SqliteStore,
    question: Question,
    model: Model | None,
    wanted: Filter,
    count: int,
    half_life_days: float,
    patience: float | None = None,
) -> Results:
    """With `patience` it is in a hurry: it waits only so long for a scope that is being loaded,
    and of a very large one reads only the likeliest passages.
    """
    is_hurried = patience is not None
    await store.warm(wanted.projects, patience)
    if model and not model.in_process:
        await question.awaited_direction()  # the reading thread must not wait for a server

    def scaled() -> Vector | None:
        """Its length puts cosines on the built-in model's scale."""
        vector = question.direction()
        return vector if vector is None or not model else vector * np.float32(model.scale)

    def run(connection: apsw.Connection) -> Results:
        query = analyse(question.text)
        if model and model.multilingual:
            query = replace(query, foreign=False)
        load = store.indexes.load_more if is_hurried else store.indexes.whole
        index = load(connection, wanted.projects)
        own, newest = own_and_newest(index, question.session)
        also = np.concatenate([own, newest])
        found = candidates.candidates(
            connection, index, wanted, query.terms, scaled, count, also, is_hurried
        )
        match, leads = ranking.matches(found, query), ranking.keyword_leads(found)
        scores, best_match = ranking.scores(found, match, query, half_life_days)
        eligible = np.flatnonzero(found.allowed & ((found.bm25 > 0) | ~np.isnan(found.cosine)))
        best = eligible[smallest(-scores[eligible], count)]
        recent = np.searchsorted(found.places, newest)
        best = np.union1d(best, recent[found.allowed[recent]])
        best = best[np.lexsort((-found.columns["time"][best], -scores[best]))]
        best_rows, own_rows = (
            found.columns["row"][best].tolist(),
            index.columns["row"][own].tolist(),
        )
        memories = rows.select(connection, *rows.among("row", best_rows + own_rows))
        all_surroundings: Sequence[Surroundings | None] = [None] * len(best)
        if question.session is not None:
            direction = question.direction()
            all_surroundings = surroundings_of(
                connection, index, found.places[best], question.session, own, direction
            )
        hits = [
            _hit(memories[row], found, at, (scores[at], match[at], leads[at]), surroundings)
            for row, at, surroundings in zip(
                best_rows, best.tolist(), all_surroundings, strict=True
            )
            if row in memories
        ]
        own_work = OwnWork(
            [memories[row] for row in own_rows if row in memories],
            found.matched[np.searchsorted(found.places, own)].max(initial=0)
            / (found.possible or 1),
        )
        crowds = crowd(found.cosine), crowd(found.bm25)
        return Results(query, hits, found.term_weights, *crowds, found, best_match, own_work)

    return await store.reader.run(run)


def crowd(values: Floats) -> float:
    if len(values) < _CROWD_RANK:
        return 0
    return float(np.partition(np.fmax(values, 0), -_CROWD_RANK)[-_CROWD_RANK])


def _hit(
    memory: Memory,
    found: candidates.Candidates,
    at: int,
    figures: tuple[float, float, float],
    surroundings: Surroundings | None,
) -> Hit:
    possible, (score, match, keyword_lead) = found.possible or 1, map(float, figures)
    return Hit(
        memory=memory,
        score=score,
        match=match,
        keyword_lead=keyword_lead,
        cosine=None if np.isnan(found.cosine[at]) else float(found.handicapped[at]),
        bm25=float(found.bm25[at]),
        coverage=float(found.matched[at]) / possible,
        matched_terms=int(found.matched_terms[at]),
        passage=int(found.passage[at]),
        surroundings=surroundings,
    )
