"""The ways in which a user corrected Claude in a turn. Pure, and for English."""

from collections.abc import Iterator

from msgspec import Struct

from claude_hooks.daemon.claude.segment import Refusal
from claude_hooks.providers.lazy_regex import lazy_regex

from .cleaning import clean_command
from .prohibitions import Prohibition, prohibitions_in
from .record import Turn

_LONGEST_OBJECTION = 400
_ALTERNATIVE_SECONDS = 1800
_OBJECTION = lazy_regex(
    r"(?i)(?:no|nope|wait|actually|stop)[,.!:;] \W*\w+\W+\w"
    r"|(?:that's|that is|this is) (?:wrong|not (?:what|right|how))"
    r"|(?:wrong|not that|not like that)\b|i (?:said|told you|meant|asked (?:for|you))\b"
    r"|(?:don't|do not) .* instead\b"
)
_NO_OBJECTION = lazy_regex(
    r"(?i).*\?$|.*\b(?:looks? (?:good|great|fine)|perfect|ship it)\b"
    r"|no\W+(?:thanks|thank you|need|worries|problem"
    r"|that(?:'s| is) (?:all|fine|it)|I (?:have|did))"
)
_REDIRECTING = lazy_regex(
    r"(?i)\b(?:no|not|don'?t|never|instead|rather|use|try|only|just|without|way)\b"
)


class Refused(Struct, frozen=True):
    """A call that was refused, in this turn or in the one before."""

    turn: Turn
    number: int  # among that turn's refusals
    subject: str
    is_edit: bool
    alternatives: list[str]  # calls of its kind that then succeeded, in order
    was_let_through: bool  # later, so only the moment was wrong


class Corrections(Struct, frozen=True):
    objection: str  # to the turn before, as in "No, that belongs in the importer"
    prohibitions: list[Prohibition]
    refusals: list[Refused]


def corrections_in(turn: Turn, before: Turn | None) -> Corrections:
    """Only the user's own words count, and so none in an unattended session."""
    if turn.unattended or turn.agent:
        return Corrections("", [], [])
    refusals = [_refused(turn, number, one, []) for number, one in enumerate(turn.refusals)]
    if before and turn.time - before.time < _ALTERNATIVE_SECONDS:
        refusals += _followed_up(turn, before)
    objection = _objection_in(turn) if before else ""
    return Corrections(objection, list(prohibitions_in(turn.own_words)), refusals)


def _objection_in(turn: Turn) -> str:
    opening = [one.own_words for one in turn.utterances if one.role == "prompt"][:1]
    said = " ".join("".join(opening).replace("’", "'").split())
    objects = _OBJECTION.match(said) and not _NO_OBJECTION.match(said)
    return said if objects and len(said) <= _LONGEST_OBJECTION else ""


def _followed_up(turn: Turn, before: Turn) -> Iterator[Refused]:
    """A refusal mostly ends its turn, and the next prompt says what to do instead."""
    redirects = _REDIRECTING.search(turn.own_words[:500])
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
