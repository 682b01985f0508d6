"""From the hits' chances to the memories that are given, the latest truth first. Pure."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.memory.classifiers.weights import Heads
from claude_hooks.daemon.memory.recall import chances
from claude_hooks.daemon.memory.recall.eligibility import objection_to
from claude_hooks.daemon.memory.search import closeness
from claude_hooks.daemon.memory.search.search import Hit, Results
from claude_hooks.providers.memory.records import Memory

_LEAST_NEEDED = 0.02
_USEFUL_ODDS = 3  # a choice: no labelled session holds such marks
_WHEN_ASKED = 0.2  # a wrong pointer then costs less than no answer


class Judged(Struct, frozen=True):
    hit: Hit
    chance: float  # that it helps
    needed: float
    is_sure: bool  # and so is given in full, not as a pointer
    objection: str  # to giving it, if there is one


class Choice(Struct, frozen=True):
    given: list[Memory]
    dropped: dict[str, str]  # by id, the reason
    sure: set[str]
    brought_along: set[str]  # given only because they may overturn another


def judge(
    results: Results, situation: chances.Situation, heads: Heads, caution: float
) -> list[Judged]:
    """Likeliest first."""
    objections = {hit.memory.id: objection_to(hit.memory) for hit in results.hits}
    eligible = [hit for hit in results.hits if not objections[hit.memory.id]]
    judged, best = [], max((hit.match for hit in eligible), default=0)
    rows = chances.features_of(results, situation, eligible)
    for hit, features in zip(results.hits, rows, strict=True):
        head = heads(chances.head_name(hit, situation))
        chance = _with_users_word(head.judge(features), hit.memory)
        is_asked_for = hit.match == best and chances.asks_about_the_past(situation)
        likely = head.thresholds["likely"] * (_WHEN_ASKED if is_asked_for else 1)
        needed = max(likely + caution, _LEAST_NEEDED)
        objection = objections[hit.memory.id]
        if not objection and chance < needed:
            objection = "too little evidence"
        if not objection and hit.memory.mark and chance <= hit.memory.mark.needs:
            objection = "it fits no better than where it was off the topic"
        if not objection and _is_a_distant_note(hit, results, caution, is_asked_for):
            objection = "a note, and not near enough"
        # A pointer seldom has room for the very thing that was asked.
        is_sure = chance >= head.thresholds["likely" if is_asked_for else "sure"]
        judged.append(Judged(hit, chance, needed, is_sure, objection))
    return sorted(judged, key=lambda one: one.chance, reverse=True)


def _with_users_word(chance: float, memory: Memory) -> float:
    if not memory.is_marked("useful"):
        return chance
    return _USEFUL_ODDS * chance / (_USEFUL_ODDS * chance + 1 - chance)


def _is_a_distant_note(hit: Hit, results: Results, caution: float, is_asked_for: bool) -> bool:
    """The labelled sessions hold no notes, only a project's own recent work, which is seldom far
    off. Notes and imported texts can be about anything, so the nearest of them must also be near.
    """
    if hit.memory.session and hit.surroundings:
        return False
    is_near = is_asked_for or closeness.fits(hit, results, caution)
    return not (is_near and results.query.subject_words)


def likely_ones(judged: Sequence[Judged]) -> list[Hit]:
    """Each with its chance as its score."""
    return [replace(one.hit, score=one.chance) for one in judged if not one.objection]


def choose(
    judged: Sequence[Judged],
    best: Sequence[Memory],
    revisers: Mapping[str, Memory],
    is_held: Callable[[Memory], bool],
) -> Choice:
    """A memory that was overturned comes after what overturned it, unless the session has that."""
    dropped = {one.hit.memory.id: one.objection for one in judged if one.objection}
    ordered: dict[str, Memory] = {}
    for memory in _newer_work_first(best):
        for one in filter(None, (revisers.get(memory.id), memory)):
            if is_held(one):
                dropped[one.id] = "already in the session"
            elif not objection_to(one):
                ordered.setdefault(one.id, one)
    sure = {one.hit.memory.id for one in judged if one.is_sure}
    sure |= {later.id for old, later in revisers.items() if old in sure}
    sure = (sure - revisers.keys()) & ordered.keys()
    likely = {hit.memory.id for hit in likely_ones(judged)}
    return Choice(list(ordered.values()), dropped, sure, ordered.keys() - likely)


def _newer_work_first(memories: Sequence[Memory]) -> list[Memory]:
    """Of two on the same file the later is more likely to hold, even if no link says so."""
    ordered: list[Memory] = []
    for memory in memories:
        places = (
            at
            for at, other in enumerate(ordered)
            if other.time < memory.time and other.files[:1] == memory.files[:1] != []
        )
        ordered.insert(next(places, len(ordered)), memory)
    return ordered


def notes_on_revised(revisers: Mapping[str, Memory]) -> dict[str, str]:
    """By id, as a reason for being stale."""
    return {old: f"changed later, in {later.id}" for old, later in revisers.items()}
