"""Ordering candidates: keywords and meaning together. docs/measurements.md has the evidence."""

import time

from msgspec.structs import replace

from claude_hooks.daemon.memory.search import named_dates
from claude_hooks.daemon.memory.text.query import Query
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory.index.candidates import Candidates, Spread
from claude_hooks.providers.memory.index.keywords import Floats

_KEYWORD_SHARE = 0.3
_FOREIGN_KEYWORD_SHARE = 0.9
# A few memories say little about what is typical, so these stand in for ten more.
_IMAGINED = 10
_TYPICAL_COSINE = Spread(_IMAGINED, 0.1, 0.1)
_TYPICAL_BM25 = Spread(_IMAGINED, 0.5, 1.5)

# What a turn's surroundings add, as shares of their own match.
_PREVIOUS, _FOLLOWING, _NEXT_BUT_ONE, _SESSION = 0.2, 0.1, 0.1, 0.5
ALONE = 1 + _SESSION + _PREVIOUS  # the score of a best match that has none
_NAMED_DATE = 0.5
_BREVITY, _FULL_LENGTH = 0.15, 20  # a turn of a few words seldom holds an answer

# Attention moves a score by no more than this, so it only reorders near ties.
MOST_FADING, MOST_STRENGTHENING = 0.03, 0.03
_FULL_USES = 5


def scores(
    candidates: Candidates, match: Floats, query: Query, half_life_days: float
) -> tuple[Floats, float]:
    """Higher is better. They are relative to the best match, which is returned too."""
    best_match = max(float(match.max(initial=0)), 1e-6)
    match = match / np.float32(best_match)
    columns, now = candidates.columns, time.time()
    total = match + _surroundings(candidates, np.maximum(match, 0))
    if spans := named_dates.spans(query.text, now):
        named = [(start <= columns["time"]) & (columns["time"] <= end) for start, end in spans]
        total += _NAMED_DATE * np.any(named, axis=0)
    fullness = np.minimum(columns["length"] + 1, _FULL_LENGTH) / _FULL_LENGTH
    total += _BREVITY * np.log(fullness) * (columns["session"] > 0)
    if half_life_days:
        total += np.abs(total) * _attention(candidates, now, half_life_days)
    return total, best_match


def as_guests(scope: Candidates, bm25: Floats, cosines: Floats) -> Candidates:
    """Memories from elsewhere, to be matched on the scale of the scope's own."""
    return replace(scope, bm25=bm25, handicapped=cosines, embedded=~np.isnan(cosines))


def keyword_leads(candidates: Candidates) -> Floats:
    """In standard deviations above the scope's mean, as is `matches`."""
    return _standardised(candidates.bm25, candidates.bm25_spread, _TYPICAL_BM25)


def matches(candidates: Candidates, query: Query) -> Floats:
    by_keywords = keyword_leads(candidates)
    by_meaning = _standardised(candidates.handicapped, candidates.cosine_spread, _TYPICAL_COSINE)
    # A memory that has no vector yet is judged by its keywords alone, and not marked down.
    by_meaning = np.where(np.isnan(by_meaning), _stand_in(candidates, by_keywords), by_meaning)
    share = _FOREIGN_KEYWORD_SHARE if query.foreign else _KEYWORD_SHARE
    fused: Floats = share * by_keywords + (1 - share) * by_meaning
    return fused


def _surroundings(candidates: Candidates, match: Floats) -> Floats:
    """An answer tends to follow the turn that raised its subject, in a session about it."""
    padded = np.append(match, np.float32(0))  # -1 is "none"
    previous, following = np.append(candidates.previous, -1), np.append(candidates.following, -1)
    near = _PREVIOUS * padded[previous] + _FOLLOWING * padded[following]
    near += _NEXT_BUT_ONE * (padded[previous[previous]] + padded[following[following]])
    session = candidates.columns["session"]
    sessions, which = np.unique(session, return_inverse=True)
    best = np.zeros(len(sessions), np.float32)
    np.maximum.at(best, which, match)
    # A note has no surroundings, and is not marked down for that.
    alone = (ALONE - 1) * match
    return np.where(session > 0, near[:-1] + _SESSION * best[which], alone).astype(np.float32)


def _attention(candidates: Candidates, now: float, half_life_days: float) -> Floats:
    """Age counts from the project's newest memory: nothing fades while a project rests."""
    columns = candidates.columns
    idle = min(candidates.newest, now) - np.fmax(columns["time"], columns["used"])
    fresh = np.exp2(-np.maximum(idle, 0) / (half_life_days * named_dates.DAY))
    strength = fresh * np.minimum(columns["uses"], _FULL_USES) / _FULL_USES
    change = MOST_STRENGTHENING * strength - MOST_FADING * (1 - fresh)
    return np.where(columns["pinned"], MOST_STRENGTHENING, change).astype(np.float32)


def _stand_in(candidates: Candidates, by_keywords: Floats) -> Floats:
    if not candidates.cosine_spread.count:
        return by_keywords
    return np.where(candidates.embedded, 0, by_keywords / 2)


def _standardised(values: Floats, seen: Spread, typical: Spread) -> Floats:
    count = seen.count + typical.count
    mean = (seen.count * seen.mean + typical.count * typical.mean) / count
    variance = (seen.count * seen.deviation**2 + typical.count * typical.deviation**2) / count
    return (values - np.float32(mean)) / np.float32(variance**0.5)
