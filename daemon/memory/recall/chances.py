"""How likely each hit of a search is to help with a prompt. Pure; `training/recall.py` fits it."""

import math
from collections.abc import Sequence

from msgspec import Struct

from claude_hooks.daemon.memory.classifiers.weights import Heads
from claude_hooks.daemon.memory.search.search import Hit, Results
from claude_hooks.daemon.memory.search.surroundings import Surroundings
from claude_hooks.daemon.memory.text.query import is_foreign
from claude_hooks.providers.embedding import Vector
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.text import plain

CANDIDATES = 16
INTENTS = ("past", "resume", "reversal", "chore-prompt")

Features = dict[str, float]

_WIDEST_LEAD = 4  # standard deviations; one rare word in a large project reaches far more
_LATEST_TURN = 30
_OPENING_CHARS = 600
_GUEST = Surroundings(sessions_since=0)  # from another back end


class Situation(Struct, frozen=True):
    turns_before: int  # in its session
    intents: dict[str, float]  # the log-odds of each of INTENTS; empty without the built-in model


def asks_about_the_past(situation: Situation) -> bool:
    return situation.intents.get("past", -1) >= 0


def intents_of(vector: Vector | None, heads: Heads) -> dict[str, float]:
    """`vector` is the built-in model's."""
    return {} if vector is None else {name: float(heads(name).log_odds(vector)) for name in INTENTS}


def head_name(hit: Hit, situation: Situation) -> str:
    return "recall" if hit.cosine is not None and situation.intents else "recall-by-words"


def features_of(results: Results, situation: Situation, eligible: Sequence[Hit]) -> list[Features]:
    """For each hit. Only the `eligible` ones, which can be given at all, count as its rivals."""
    own, query = results.own_work, results.query
    own_files = {path for memory in own.memories for path in memory.files}
    of_prompt = {
        "turns before": math.log1p(min(situation.turns_before, _LATEST_TURN)),
        "has worked": bool(own.memories),
        "words in own work": own.coverage,
        "subject words": math.log1p(min(query.subject_words, 10)),
    }
    rows, newest, is_foreign_prompt = [], _newest_work(eligible), is_foreign(query.text)
    is_a_question = query.text.endswith(("?", "？")) and query.subject_words >= 3
    for hit in results.hits:
        surroundings, is_note = (
            hit.surroundings or _GUEST,
            not (hit.memory.session and hit.surroundings),
        )
        age = 0 if is_note else math.log1p(surroundings.sessions_since)
        rank = sum(rival.match > hit.match for rival in eligible)
        features = of_prompt | {
            "keyword lead": min(hit.keyword_lead, _WIDEST_LEAD),
            "keyword coverage": hit.coverage,
            "rank": math.log1p(rank),
            "is a note": is_note,
            "sessions since": age,
            "same files": _overlap(own_files, hit.memory.files),
            "chore": hit.memory.chore,
        }
        if hit.cosine is None or not situation.intents:
            features["matched words"] = math.log1p(min(hit.matched_terms, 8))
        else:
            features |= _by_meaning(hit, surroundings, situation.intents, age, rank, hit is newest)
            # Such a memory is, as a whole, about something else, which the cosines hold against it.
            is_deep_in_best = is_a_question and hit.passage > 0 and rank == 0
            features["answers in passing"] = hit.coverage**2 if is_deep_in_best else 0
            features |= _by_language(features, is_foreign_prompt, _is_foreign(hit.memory))
        rows.append(features)
    return rows


def _newest_work(hits: Sequence[Hit]) -> Hit | None:
    """Tidying up after it, such as a version's bump, is not where work stopped."""
    recent = (hit for hit in hits if hit.surroundings and hit.surroundings.is_recent)
    work = (hit for hit in recent if hit.memory.chore < 0.5)
    return max(work, key=lambda hit: hit.memory.time, default=None)


def _by_meaning(
    hit: Hit,
    surroundings: Surroundings,
    intents: dict[str, float],
    age: float,
    rank: int,
    is_newest: bool,
) -> Features:
    assert hit.cosine is not None
    past, resume = (1 / (1 + math.exp(-intents[name])) for name in ("past", "resume"))
    whole = hit.cosine if surroundings.whole is None else surroundings.whole
    distinct = 0.8 * hit.cosine if surroundings.distinct is None else surroundings.distinct
    return intents | {
        "match": min(hit.match, _WIDEST_LEAD + 2),
        "nearest passage": hit.cosine,
        "whole": whole,
        "distinct": distinct,
        "near own work": surroundings.near_own_work,
        "asks about the past": past,
        "asks about the past, and is best": past * (rank == 0),
        "asks about the past, times age": past * age,
        "asks about the past, times whole": past * whole,
        "asks about the past, times distinct": past * distinct,
        "resumes, and is newest": resume * is_newest,
    }


def _is_foreign(memory: Memory) -> bool:
    """By its request too, since names from the code can outweigh the words of an answer."""
    opening = plain(memory.text[:_OPENING_CHARS])
    return is_foreign(opening) or is_foreign(opening.partition("\n")[0])


def _by_language(features: Features, is_foreign_prompt: bool, is_foreign_memory: bool) -> Features:
    """Across languages no keyword can match, and outside English fewer do, for want of stems."""
    pairs = {
        "across languages": is_foreign_prompt != is_foreign_memory,
        "outside English": is_foreign_prompt and is_foreign_memory,
    }
    by_language: Features = {}
    for name, applies in pairs.items():
        by_language[name] = applies
        for nearness in ("match", "distinct"):
            by_language[f"{name}, times {nearness}"] = features[nearness] if applies else 0
    by_language["across languages, and is best"] = (
        pairs["across languages"] and not features["rank"]
    )
    return by_language


def _overlap(files: set[str], others: Sequence[str]) -> float:
    return len(files.intersection(others)) / math.sqrt(max(len(files) * len(others), 1))
