"""Whether a rule repeats an earlier one, or changes it. Pure.

A cosine says that two rules have one subject, but not that they agree: "always use pnpm" is as
near to "always use yarn" as to "we use pnpm". So their words must agree too.
"""

from collections.abc import Sequence

from claude_hooks.daemon.services.memory import conflicts
from claude_hooks.daemon.services.memory.conflicts import Conflict

_SAME_IN_THE_SAME_WORDS = 0.8  # cosines of the built-in model
_SAME_IN_OTHER_WORDS = 0.88


def restates(one: str, other: str, cosine: float) -> bool:
    """Whether `one` says nothing that `other` does not."""
    if one.casefold().split() == other.casefold().split():
        return True
    if cosine < _SAME_IN_THE_SAME_WORDS or conflicts.may_disagree(one, other):
        return False
    ours, theirs = set(conflicts.content_of(one)), set(conflicts.content_of(other))
    says_more = ours > theirs and len(ours - theirs) > 1
    return ours == theirs or (cosine >= _SAME_IN_OTHER_WORDS and not says_more)


def reversed_by(newer: str, older: Sequence[str]) -> int | None:
    """The place of the one that it goes against. "Use X, not Y" must fit one rule only."""
    found = {at: how for at, text in enumerate(older) if (how := conflicts.between(newer, text))}
    outright = [at for at, how in found.items() if how is Conflict.REVERSES]
    if outright:
        return outright[0]
    return next(iter(found)) if [*found.values()] == [Conflict.REVERSES_IF_ALONE] else None
