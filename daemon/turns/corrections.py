"""The calls that a user refused or forbade in a turn. Pure."""

from collections.abc import Iterator

from msgspec import Struct

from claude_hooks.daemon.hosts.segment import Refusal
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.text.cleaning import clean_command
from claude_hooks.daemon.turns.text.prohibitions import Prohibition, prohibitions_in

_ALTERNATIVE_SECONDS = 1800


class Refused(Struct, frozen=True):
    """A call that was refused, in this turn or in the one before."""

    turn: Turn
    number: int  # among that turn's refusals
    subject: str
    is_edit: bool
    alternatives: list[str]  # calls of its kind that then succeeded, in order
    was_let_through: bool  # later, so only the moment was wrong


class Corrections(Struct, frozen=True):
    prohibitions: list[Prohibition]
    refusals: list[Refused]


def corrections_in(
    turn: Turn, before: Turn | None = None, *, redirects: bool = False
) -> Corrections:
    """Only the user's own words count, and so none in an unattended session.

    `redirects` is whether its prompt says what to do instead of what `before` was refused.
    """
    if turn.unattended or turn.agent:
        return Corrections([], [])
    refusals = [_refused(turn, number, one, []) for number, one in enumerate(turn.refusals)]
    if before and turn.time - before.time < _ALTERNATIVE_SECONDS:
        refusals += _followed_up(turn, before, redirects)
    return Corrections(list(prohibitions_in(turn.own_words)), refusals)


def _followed_up(turn: Turn, before: Turn, redirects: bool) -> Iterator[Refused]:
    """A refusal mostly ends its turn, and the next prompt says what to do instead."""
    for number, refusal in enumerate(before.refusals):
        calls = turn.edited if refusal.is_edit else turn.passed
        later = [call for call in calls if redirects or _is_same(refusal, call)]
        yield _refused(before, number, refusal, later)


def _refused(turn: Turn, number: int, refusal: Refusal, later: list[str]) -> Refused:
    calls = [*refusal.followed_by, *later]
    was_let_through = any(_is_same(refusal, call) for call in calls)
    return Refused(turn, number, refusal.subject, refusal.is_edit, calls, was_let_through)


def _is_same(refusal: Refusal, call: str) -> bool:
    return call in (refusal.subject, clean_command(refusal.subject))
