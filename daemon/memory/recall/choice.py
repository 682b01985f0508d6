"""From the hits' chances to the memories that are given, the latest truth first. Pure."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.daemon.memory.classifiers.weights import Heads
from claude_hooks.daemon.memory.recall.chances import Situation, asks_about_the_past, chances_of
from claude_hooks.daemon.memory.recall.eligibility import objection_to
from claude_hooks.daemon.memory.search import closeness
from claude_hooks.daemon.memory.search.search import Hit, Results
from claude_hooks.providers.memory.records import Memory

_LEAST_NEEDED = 0.02
_WHEN_ASKED = 0.2  # a wrong pointer then costs less than no answer
_WHEN_BURIED = 0.75


class Judged(Struct, frozen=True):
    hit: Hit
    chance: float  # that it helps
    needed: float
    is_sure: bool  # and so is given in full, not as a pointer
    is_a_distant_note: bool

    @property
    def objection(self) -> str:
        if objection := objection_to(self.hit.memory):
            return objection
        if self.is_a_distant_note and self.chance >= self.needed:
            return "a note, and not near enough"
        return "too little evidence" if self.chance < self.needed else ""


class Choice(Struct, frozen=True):
    given: list[Memory]
    dropped: dict[str, str]  # by id, the reason
    sure: set[str]
    brought_along: set[str]  # given only because they may overturn another


def judge(results: Results, situation: Situation, heads: Heads, caution: float) -> list[Judged]:
    """Likeliest first."""
    recallable = (hit for hit in results.hits if not objection_to(hit.memory))
    judged, best = [], max((hit.match for hit in recallable), default=0)
    for hit, (chance, head) in zip(
        results.hits, chances_of(results, situation, heads), strict=True
    ):
        is_asked_for = hit.match == best and asks_about_the_past(situation)
        likely = head.thresholds["likely"] * (_WHEN_ASKED if is_asked_for else 1)
        if hit.match == best and _is_answered_in_passing(hit, results):
            likely *= _WHEN_BURIED
        needed = max(likely + caution, _LEAST_NEEDED)
        # The head has learnt from a project's own recent work, which is seldom far off. Notes and
        # imported texts can be about anything, so the nearest of them must also be near.
        is_note = not (hit.memory.session and hit.setting)
        is_near = is_asked_for or closeness.fits(hit, results, caution)
        is_distant = is_note and not (is_near and results.query.subject_words)
        # A pointer seldom has room for the very thing that was asked.
        is_sure = chance >= head.thresholds["likely" if is_asked_for else "sure"]
        judged.append(Judged(hit, chance, needed, is_sure, is_distant))
    return sorted(judged, key=lambda one: one.chance, reverse=True)


def _is_answered_in_passing(hit: Hit, results: Results) -> bool:
    """All of a question's words are deep in a memory which, as a whole, is about something else."""
    is_a_question = results.query.text.endswith(("?", "？")) and results.query.subject_words >= 3
    return is_a_question and hit.passage > 0 and hit.coverage > 0.99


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
