"""The last word on the order of hits: stale ones sink, and of two rivals the newer leads."""

from collections.abc import Mapping, Sequence

from ....providers.memory.records import Memory
from ...services.memory.search import Hit
from . import conflicts
from .kinds import statement_of

_STALE_SHARE = 0.75


def stale_lower(hits: Sequence[Hit], stale: Mapping[str, str]) -> list[Hit]:
    def score(hit: Hit) -> float:
        return hit.score - (1 - _STALE_SHARE) * abs(hit.score) * (hit.memory.id in stale)

    return sorted(hits, key=score, reverse=True)


def newer_rivals_first(chosen: Sequence[Hit], candidates: Sequence[Hit]) -> list[Hit]:
    """A newer rival among the candidates is brought along: an old decision never stands alone."""
    statements = {hit.memory.id: _statement(hit.memory) for hit in candidates}
    ordered: dict[str, Hit] = {}
    for hit in chosen:
        ours = statements.get(hit.memory.id)
        rivals = [
            other
            for other in (candidates if ours else ())
            if other.memory.time > hit.memory.time
            and conflicts.between(statements[other.memory.id], ours or "")
        ]
        for one in (*sorted(rivals, key=lambda rival: rival.memory.time, reverse=True), hit):
            ordered.setdefault(one.memory.id, one)
    return list(ordered.values())


def _statement(memory: Memory) -> str:
    statement = statement_of(memory)
    return statement if len(statement) <= conflicts.LONGEST_STATEMENT else ""
