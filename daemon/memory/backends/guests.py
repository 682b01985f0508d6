"""Scoring what other back ends find, as the local search would have: most give no score."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.memory.search import ranking
from claude_hooks.daemon.memory.search.search import Hit, Results, crowd
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory.index import keywords
from claude_hooks.providers.memory.index.candidates import LATER_PASSAGE_HANDICAP
from claude_hooks.providers.memory.indexer import counted_terms
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.terms import terms
from claude_hooks.providers.memory.text import passages, plain


class Guest(Struct):
    memory: Memory
    cosine: float | None  # on the built-in model's scale
    passage: int
    backends: list[str] = []


def likeliest_passage(text: str, query: dict[str, float]) -> tuple[int, str]:
    """There is time to embed only one, so keywords choose it."""
    parts = passages(plain(text))
    worth = [sum(query.get(term, 0) for term in set(terms(part))) for part in parts]
    return worth.index(max(worth)), parts[worth.index(max(worth))]


def joined(results: Results, guests: Sequence[Guest]) -> Results:
    basis, query = results.basis, results.query
    counted = [counted_terms(guest.memory.text) for guest in guests]
    counts = [Counter(found) for found, _ in counted]
    lengths = np.array([length for _, length in counted], np.float32)
    size = basis.bm25_spread.count + len(guests)
    weights = {term: results.term_weights[term] for term in basis.sought} | {
        term: weight * keywords.rarity(sum(term in count for count in counts), size)
        for term, weight in query.terms.items()
        if term not in results.term_weights
    }
    worth = np.array(list(weights.values()), np.float32)
    frequency = np.array([[count[term] for term in weights] for count in counts], np.int32)
    mean_length = basis.mean_length if basis.bm25_spread.count else max(lengths.mean(), 1)
    bm25 = (keywords.saturated(frequency, (lengths / mean_length)[:, None]) @ worth).astype("f4")
    coverage = (frequency > 0) @ worth / (worth.sum() or 1)
    cosines = np.array([np.nan if g.cosine is None else g.cosine for g in guests], np.float32)
    fair = cosines - np.array([LATER_PASSAGE_HANDICAP if g.passage else 0 for g in guests], "f4")
    candidates = ranking.as_guests(basis, bm25, fair)
    match, leads = ranking.matches(candidates, query), ranking.keyword_leads(candidates)
    best = max(results.best_match, float(match.max()))
    hits = [replace(hit, score=hit.score * results.best_match / best) for hit in results.hits]
    hits += [
        Hit(
            memory=guest.memory,
            score=ranking.ALONE * float(match[at]) / best,
            match=float(match[at]),
            keyword_lead=float(leads[at]),
            cosine=None if guest.cosine is None else float(fair[at]),
            bm25=float(bm25[at]),
            coverage=float(coverage[at]),
            matched_terms=int(np.count_nonzero(frequency[at])),
            passage=guest.passage,
            backends=tuple(guest.backends),
        )
        for at, guest in enumerate(guests)
        if guest.cosine is not None or bm25[at]
    ]
    return replace(
        results,
        hits=sorted(hits, key=lambda hit: hit.score, reverse=True),
        term_weights=weights | dict(results.term_weights),
        crowd_cosine=max(results.crowd_cosine, crowd(cosines)),
        crowd_bm25=max(results.crowd_bm25, crowd(bm25)),
    )
