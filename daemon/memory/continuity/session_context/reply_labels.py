"""What a reply says was done, comes next or is in the way. Only labels such as "Next:" are
known in other languages than English.
"""

import re
from typing import NamedTuple

from claude_hooks.daemon.core.framing import one_line
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.sentences import split_sentences

_CLOSING_CHARS = 1500
_LINE_CHARS = 240
_MOST = 3
_FENCED = lazy_regex(r"```.*?(?:```|\Z)", re.DOTALL)
_BULLET = lazy_regex(r"^(?:[-*+•]|\d+[.)])\s+(?:\[ \] )?")
_LABEL = lazy_regex(
    r"\W*(?:(?P<next>next(?: steps?| up)?|to ?-?do|(?:still|left) to do|remaining(?: \w+)?"
    r"|(?:here's )?what(?:'s| is) (?:left|next)|follow-?ups?|suggested next steps?"
    r"|\w+ (?:things?|steps?|items?) (?:remains?|left)|(?:you|we)(?:'ll| will| still) need to"
    r"|nächster? schritte?|próximos? pass?os?|siguientes? pasos?|prochaines? étapes?"
    r"|следующи[йе] шаги?|次のステップ|残りの作業|下一步|后续步骤|後續步驟|다음 단계)"
    r"|(?:open )?blockers?|blocked(?: on| by)?|open (?:issues|problems))"
    r"(?: \(\w+\))?\s*(?:[:：]|$)\s*(?P<rest>.*)",
    re.IGNORECASE,
)
_NEXT = lazy_regex(
    r"\bnext (?:step|thing|task)s? (?:is|are|would|will|should)\b"
    r"|^next(?:,| I| we| you) "
    r"|\bstill ha(?:ve|s) to\b|\bstill needs? \w|\b(?:is|are) (?:still )?left to\b"
    r"|\bremains? to be\b|\bwhat(?:'s| is) left\b|(?:haven't|hasn't|have not) .*\byet\b|\bnot yet\b"
    r"|\b(?:you|we)(?:'ll| will) need to\b|\bI(?:'ll| will) .* next\b",
    re.IGNORECASE,
)
# Only of the writer or the work itself, and in the present: the rest describes a bug or a design.
_BLOCKED = lazy_regex(
    r"(?:^blocked|\b(?:I'm|I am|we're|we are|this is|it's|still) (?:blocked|waiting))"
    r" (?:on|by|for|until)\b"
    r"|\bstill (?:fail|broken|crash)|\btests? (?:is|are) failing"
    r"|\b(?:I|we) (?:can't|cannot|couldn't|could not|am unable to) .*\b(?:until|without|because)\b",
    re.IGNORECASE,
)
# An offer, or a remark in passing, where the others say what is to be done.
_TENTATIVE = lazy_regex(r"(?i)\byet\b|\bif you\b|[?？:]$")
_NONE = lazy_regex(r"\W*(?:none|n/a|no blockers?)\W*$|nothing\b", re.IGNORECASE)
_FILLER = lazy_regex(
    r"(?:done|ok(?:ay)?|all (?:done|set)|great|perfect|sure|summary|here's .*:)\W*", re.I
)


class Closing(NamedTuple):
    next: list[str]
    blockers: list[str]


def outcome_of(reply: str) -> str:
    """Its first sentences that say something."""
    said: list[str] = []
    for line in _lines(reply[: 2 * _CLOSING_CHARS]):
        for sentence in split_sentences(_BULLET.sub("", line, count=1)):
            if _LABEL.match(sentence):
                return _first(said)
            if not _FILLER.fullmatch(sentence) and not _NEXT.search(sentence):
                said.append(sentence)
    return _first(said)


def firm(next_steps: list[str]) -> list[str]:
    return [step for step in next_steps if not _TENTATIVE.search(step)]


def _first(sentences: list[str]) -> str:
    count = 1 if sentences and len(sentences[0]) > 80 else 2
    return one_line(" ".join(sentences[:count]), _LINE_CHARS)


def closing_of(reply: str) -> Closing:
    found = Closing([], [])
    under: list[str] | None = None  # the list that a label has opened
    for line in _lines(reply, _CLOSING_CHARS):
        if under is not None and (_BULLET.match(line) or not under) and not _LABEL.match(line):
            under.append(_BULLET.sub("", line, count=1))
            continue
        under = None
        for sentence in split_sentences(_BULLET.sub("", line, count=1)):
            if label := _LABEL.match(sentence):
                target = found.next if label["next"] else found.blockers
                if label["rest"]:
                    target.append(label["rest"])
                under = None if label["rest"] else target
            elif _BLOCKED.search(sentence):
                found.blockers.append(sentence)
            elif _NEXT.search(sentence):
                found.next.append(sentence)
    return Closing(
        *([one_line(s, _LINE_CHARS) for s in part if not _NONE.match(s)][:_MOST] for part in found)
    )


def _lines(reply: str, last_chars: int = 0) -> list[str]:
    text = _FENCED.sub("", reply).replace("**", "").replace("’", "'")[-last_chars:]
    return [
        line for line in (one.strip(" #\t") for one in text.splitlines()) if line and line[0] != "|"
    ]
