"""How two texts stand to each other: repeats, rivals, or one reversing the other. No I/O."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from enum import Enum, auto
from functools import cache

from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.terms import is_unspaced, terms, terms_of_token, tokens

LONGEST_STATEMENT = 300
_MOST_REWORDED = 1 / 3  # of a sentence that retells another
_MOST_WORDS_OF_ASKING = 1  # as "settle" is, in a question about what was settled

# Words that can come and go, or stand for one another, without changing what is said.
_LIGHT = """please ok okay thanks yes sure done noted understood got will remember note hey hi
use using used go going let lets want like need prefer always decide decided decision
choose chose chosen switch move migrate change stick adopt replace instead rather
actually correction sorry update wrong longer anymore never stop drop dropped away
forward future project repo repository codebase really also simply currently today
fix resolve solve repair correct mend cause reason root problem issue bug trouble
make made help look take see seem find found turn keep get happen still quite ll ve
ever dont immer nie niemals nicht bitte siempre nunca toujours jamais ne pas sempre não
всегда никогда не"""
_NEGATION = (
    r"(?:not|no|never|none|nothing|without|cannot|\w+n['’]t|dont|avoid|stop|nicht|nie|niemals"
    r"|keine?n?|ohne|nunca|nada|sin|pas|jamais|sans|não|sem|не|нельзя|без|никаких)"
)
_NEGATED = lazy_regex(
    rf"\b{_NEGATION}\b(?=((?:[^\w.;\n]+\w+){{0,3}}))|[不没沒無无未别別勿]|禁止|ない|ません"
    r"|않|금지|지 ?마",
    re.I,
)
# Numbers, and small words that search passes over but that have opposites.
_EXACT_WORDS = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|twice|double|half"
    "|before|after|above|below|over|under|up|down|off|out|more|less|all|only|or"
    r"|rarely|seldom|sometimes|hardly|barely|from \w+"
)
_EXACT = lazy_regex(
    rf"`[^`\n]+`|[-+]?\d+(?:[.,:]\d+)*[A-Za-z%]*|\b(?:{_EXACT_WORDS})\b|[<>!=]=?|(?<!\w)--?\w+"
    r"|\b\w+(?:[_./-]\w+)+|\b[A-Za-z][a-z]*[A-Z\d]\w*|(?<=[\w,] )[A-Z]\w+|[^\x00-\u024f\W]"
)
_NAME = r"(?:(?:the|a|an|our|us(?:e|ing)) )*(?P<name>[`'\"]?[\w@][\w.@/+#-]*(?: \d[\w.]*)?)"
_REJECTIONS = [
    lazy_regex(pattern, re.IGNORECASE)
    for pattern in (
        rf"\b(?:instead of|rather than|no longer|away from|stop(?:ped)? using) {_NAME}",
        rf"(?:, not|\bnever use|\b(?:don['’]?t|do not) use|\bdropp(?:ed|ing)) {_NAME}",
        rf"\b(?:switch|mov|migrat|chang)\w*\b.{{0,60}}?\bfrom {_NAME}",
        rf"\breplac\w+ {_NAME}(?= with\b)",
    )
]
_CONTRAST = lazy_regex(
    r"(?i)^(?:no|não)[,.]|, (?:not|nicht|no|pas|não|а не)\b|，(?:不再?要?使?用|而不是)"
)
_CORRECTION = lazy_regex(
    r"\b(?:actually|correction|i was wrong|scratch that|change of plan|changed my mind|instead"
    r"|any ?more|(?<!for )(?<!from )now|changed to|moved to|switched to)\b|^update:",
    re.IGNORECASE,
)
_OUTRIGHT = lazy_regex(r"\b(?:correction|i was wrong|scratch that)\b", re.IGNORECASE)
_ADDING = lazy_regex(r"\b(?:also|too|as well|in addition)\b", re.IGNORECASE)
_CHOSEN = lazy_regex(r"\b(?:use|uses|using|go with|prefer) (?:the |an? )?(\S+)", re.IGNORECASE)
_JUST_HERE = lazy_regex(r"\b(?:here|there)\b", re.IGNORECASE)
_ORDER = lazy_regex(r"\b(?:before|after|above|below|over|under|only)\b")
_REASON = lazy_regex(r"\b(?:because|since|so that)\b.*|[;:] (?:it|they|that)\b.*", re.I | re.DOTALL)
_SCOPE = lazy_regex(
    r"\b(?:for|in|when|within|(?<!now )on) ((?:(?!instead|rather)[\w./-]+ ?){1,4})", re.I
)
_SEVERAL = lazy_regex(r"\band\b|[.!;]\s+\w|\n", re.IGNORECASE)


class Conflict(Enum):
    RIVALS = auto()  # they may disagree
    REVERSES_IF_ALONE = auto()  # the newer names no subject, so it must fit one memory only
    REVERSES = auto()


def may_merge(one: str, other: str) -> bool:
    """Whether two texts that are close in meaning say the same. A cosine cannot tell."""
    if _exact_parts(one) != _exact_parts(other) or _negations(one) != _negations(other):
        return False
    if rejected_in(one) != rejected_in(other):
        return False
    # A word may be added, but none swapped or moved: "pnpm" for "yarn" looks like any other word.
    shorter, longer = sorted(
        (list(dict.fromkeys(content_of(text))) for text in (one, other)), key=len
    )
    remaining = iter(longer)
    return all(term in remaining for term in shorter)


def only_retells(source: str, question: str, answer: str) -> bool:
    """Each sentence is judged alone, or a long retelling would hide a short correction."""
    known, asked, said = set(content_of(source)), set(content_of(question)), f"{question}\n{answer}"

    def denials(text: str) -> set[tuple[str, ...]]:
        return {(one[0].lower(), *content_of(one[1] or "")[:1]) for one in _NEGATED.finditer(text)}

    def is_retold(sentence: str) -> bool:
        content = set(content_of(sentence))
        return len(content - known - asked) <= _MOST_REWORDED * len(content)

    return (
        len(asked - known) <= _MOST_WORDS_OF_ASKING
        and set(_exact_parts(said)) <= set(_exact_parts(source))
        and denials(said) <= denials(source)
        and all(map(is_retold, sentences_of(answer)))
    )


def keeps_all_of(newer: str, older: str) -> bool:
    return set(content_of(older)) <= set(content_of(newer))


def may_reverse(statement: str) -> bool:
    cues = rejected_in(statement) or _CORRECTION.search(statement) or _NEGATED.search(statement)
    return bool(cues) and len(statement) <= LONGEST_STATEMENT


def between(newer: str, older: str) -> Conflict | None:
    """For two statements."""
    if not (newer and older) or max(len(newer), len(older)) > LONGEST_STATEMENT:
        return None
    several = _SEVERAL.search(older)
    newer, older = _REASON.sub("", newer), _REASON.sub("", older)
    conflict = _by_rejection(newer, older) or _by_likeness(newer, older)
    return Conflict.RIVALS if conflict and several else conflict  # the rest of it may still hold


def _by_rejection(newer: str, older: str) -> Conflict | None:
    """As in "use pnpm instead of yarn"."""
    rejected, old = rejected_in(newer), set(content_of(older))
    if not rejected or not rejected <= old - rejected_in(older) or _is_denial(older):
        return None
    new = set(content_of(newer)) - rejected
    old -= rejected
    new_scope, old_scope = _scope(newer) - rejected, _scope(older) - rejected
    if _JUST_HERE.search(newer) and old_scope - new:
        return Conflict.RIVALS
    if new_scope - old and (not new_scope & old or old_scope - new):
        return Conflict.RIVALS  # an exception, or another place
    if 2 * len(old & new) >= len(old):
        return Conflict.REVERSES
    return Conflict.REVERSES_IF_ALONE if len(new - old) <= 1 else Conflict.RIVALS


def _by_likeness(newer: str, older: str) -> Conflict | None:
    """The same words but for a negation or one value."""
    new, old = content_of(newer), content_of(older)
    if _ADDING.search(newer) or _ORDER.findall(newer.lower()) != _ORDER.findall(older.lower()):
        return None
    if _is_denial(newer) != _is_denial(older):
        return Conflict.REVERSES if new and new == old else None
    changes = [c for c in SequenceMatcher(None, old, new).get_opcodes() if c[0] != "equal"]
    if len(changes) != 1 or changes[0][0] != "replace":
        return None
    _, start, end, new_start, new_end = changes[0]
    if max(end - start, new_end - new_start) > 2 or len(old) == end - start:
        return None
    # Most swaps add a rule: "never commit secrets", then "never commit lockfiles".
    numeric = all(map(str.isdigit, old[start:end] + new[new_start:new_end]))
    chosen = old[start] in _all_content(_CHOSEN.findall(older)) and not _is_denial(older)
    elsewhere = not start or old[start] in _scope(older)
    if _CORRECTION.search(newer) and (
        numeric or chosen or (_OUTRIGHT.search(newer) and not elsewhere)
    ):
        return Conflict.REVERSES
    return Conflict.RIVALS


def content_of(text: str) -> list[str]:
    """A term for each word that carries meaning, in order."""
    content: list[str] = []
    for token in tokens(text):
        parts = terms_of_token(token)
        content += parts[len(token) :] if is_unspaced(token) else parts[-1:]  # pairs, or the whole
    return [term for term in content if term not in _light_terms()]


@cache
def _light_terms() -> frozenset[str]:
    """Not at import: cutting other scripts into terms compiles patterns for 17 ms."""
    return frozenset(terms(_LIGHT))


def _all_content(texts: Iterable[str]) -> set[str]:
    return {term for text in texts for term in content_of(text)}


def rejected_in(text: str) -> set[str]:
    return _all_content(found["name"] for rule in _REJECTIONS for found in rule.finditer(text))


def _scope(text: str) -> set[str]:
    return _all_content(_SCOPE.findall(text))


def _is_denial(text: str) -> bool:
    return _NEGATED.search(_CONTRAST.sub("", text)) is not None


def _negations(text: str) -> list[list[str]]:
    return [content_of(following)[:1] for following in _NEGATED.findall(text)]


def _exact_parts(text: str) -> list[str]:
    return list(dict.fromkeys(part.strip("`") for part in _EXACT.findall(text)))
