"""Which turns are worth keeping."""

import re

from ....providers.lazy_regex import lazy_regex
from ...services.memory import kinds
from ...services.memory.query import analyse, clipped
from ...turns.record import Turn

_SUBSTANTIAL_CHARS = 400

_STATEMENT = lazy_regex(
    r"\b(?:always|never(?! mind)|prefer|from now on|going forward|remember|decided|decision"
    r"|(?:we(?:'ll| will)?|let's) (?:use|go with|switch|keep|stick)"
    r"|(?:don't|do not) (?:ever )?(?:use|commit|push|merge|rebase))\b"
    r"|^(?:please )?(?:use (?!it\b|that\b|this\b)\w|\w+ before \w"
    r"|no (?:\w+ )?\w+s\b(?<!thanks)(?<!worries)"
    r"|(?:format|build|lint|test) with\b)",
    re.IGNORECASE,
)
_FINDING = lazy_regex(r"\b(?:root cause|cause was|caused by|because|fixed|turns out)\b", re.I)
_ASIDE = lazy_regex(r'"[^"\n]{0,200}"|`[^`\n]{0,200}`|\bskipped\b[^.\n]{0,200}')
_ROUTINE = lazy_regex(r"\b(?:commit|push|pull|rebase|merge|pr|tests?|lint|format|build)\b", re.I)


def is_worth_keeping(turn: Turn) -> bool:
    """All but chores: turns such as "run the tests" or "thanks" that changed and found nothing."""
    prompt = clipped("\n".join(turn.prompts))
    outcome = clipped(turn.outcome)
    if (
        turn.edited
        or turn.recovered
        or kinds.rules_in(turn.own_words)
        or turn.texts("plan", "answer", "refusal")
    ):
        return True
    if _STATEMENT.search(prompt) or _FINDING.search(_ASIDE.sub("", outcome)):
        return True
    routine = is_routine(prompt)
    if analyse(prompt).subject_words >= (3 if routine else 1):
        return True
    if not prompt:
        return analyse(outcome).subject_words >= 3
    return not routine and len(outcome) >= _SUBSTANTIAL_CHARS  # "go ahead", then real work


def is_routine(prompt: str) -> bool:
    return _ROUTINE.search(prompt) is not None
