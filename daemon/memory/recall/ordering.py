"""The last word on the order of hits: stale ones sink, and of two rivals the newer leads."""

from collections.abc import Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from claude_hooks.daemon.memory.classifiers.kinds import statement_of
from claude_hooks.daemon.memory.search.search import Hit
from claude_hooks.daemon.memory.text import conflicts
from claude_hooks.daemon.memory.text.conflicts import Conflict
from claude_hooks.providers.memory.records import Memory

_STALE_SHARE = 0.75
_MOST_RIVALS = 2
_TELLING_CHARS = 60  # a shorter result, such as "Done.", may answer many things


def stale_lower(hits: Sequence[Hit], stale: Mapping[str, str]) -> list[Hit]:
    def score(hit: Hit) -> float:
        if hit.memory.id in stale:
            return hit.score - (1 - _STALE_SHARE) * abs(hit.score)
        return hit.score

    return sorted(hits, key=score, reverse=True)


def newer_rivals_first(chosen: Sequence[Hit], candidates: Sequence[Hit]) -> list[Hit]:
    """A newer rival among the candidates is brought along: an old decision never stands alone."""
    if not any(_statement(hit.memory) for hit in chosen):
        return list(chosen)
    statements = {hit.memory.id: _statement(hit.memory) for hit in candidates}

    def leads(newer: Hit, older: Hit) -> bool:
        if newer.memory.time <= older.memory.time:
            return False
        conflict = conflicts.between(statements[newer.memory.id], statements[older.memory.id])
        singled_out = older.matched_terms > newer.matched_terms  # "ticket 77", among other tickets
        return conflict is not None and not (conflict is Conflict.RIVALS and singled_out)

    ordered: dict[str, Hit] = {}
    newest_first = sorted(candidates, key=lambda one: one.memory.time, reverse=True)
    for hit in chosen:
        rivals = (one for one in newest_first if statements.get(hit.memory.id) and leads(one, hit))
        for one in (*islice(rivals, _MOST_RIVALS), hit):
            ordered.setdefault(one.memory.id, one)
    return list(ordered.values())


def revisers_first(
    chosen: Sequence[Hit], candidates: Sequence[Hit], revisers: Mapping[str, Memory]
) -> list[Hit]:
    """What overturned a hit stands before it. It has that hit's figures if it was not found."""
    found, ordered = {hit.memory.id: hit for hit in candidates}, dict[str, Hit]()
    for hit in chosen:
        if later := revisers.get(hit.memory.id):
            ordered.setdefault(later.id, found.get(later.id, replace(hit, memory=later, passage=0)))
        ordered.setdefault(hit.memory.id, hit)
    return list(ordered.values())


def _statement(memory: Memory) -> str:
    statement = statement_of(memory)
    return statement if len(statement) <= conflicts.LONGEST_STATEMENT else ""


def repeats(memories: list[Memory], entries: list[str]) -> list[int]:
    """The places of entries whose result a better one of the same session gives word for word.

    A turn's reply often passes on its subagent's.
    """
    results = [entry.partition(" Result: ")[2].partition(" (files: ")[0] for entry in entries]
    return [
        at
        for at, result in enumerate(results)
        if len(result) >= _TELLING_CHARS and (session := memories[at].session)
        if any(memories[n].session == session and result in results[n] for n in range(at))
    ]
