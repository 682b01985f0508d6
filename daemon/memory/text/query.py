"""Turning a prompt into weighted terms. No prompt is ever query syntax."""

import math
from collections import Counter

from msgspec import Struct

from claude_hooks.client.common.redact import shorten
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.terms import (
    OTHER_STOP_WORDS,
    STOP_WORDS,
    is_unspaced,
    terms,
    terms_of_token,
    tokens,
    unaccented,
)
from claude_hooks.providers.memory.text import title

MAX_TOKENS = 96  # embedding more of a prompt costs time and finds no more
_MAX_CHARS = 4000
_TELLING_CHARS = 400  # are enough to tell a language by
_TITLE_WEIGHT = 3.0

# Words that steer a conversation and name no subject.
_STEERING = frozenset(
    terms(
        """ok okay yes yeah yep nope sure please pls thanks thank thx great good fine perfect nice
        cool awesome lgtm hello hi hey hmm oh well right sounds looks seems agree go going ahead
        proceed continue keep carry next wait stop hold skip try retry redo undo revert one first
        second last time let lets make do done finish finished work works working still quite
        really actually sorry never mind nevermind instead plan option step way thing things
        shorter longer better summarize summarise summary explain show tell see look check think
        mean know want need like use get got happened changes change fix failing fails failed
        broken wrong error errors issue problem run rerun test tests lint format build commit push
        pull merge rebase amend pr open create git status diff start everything anything else"""
    )
)
# The commonest words of French, German, Spanish, Portuguese, Italian and Dutch that English lacks.
_ROMAN_FILLER = frozenset(
    """le la les un une des du est sont pas que qui pourquoi dans avec ne je il et ce cette
    der das ist nicht und ein eine warum wie ich mit den dem wird auf zu von wieder
    el los las es por qué para una del al cómo está se en de não uma é na da
    di che perché gli della è het een niet waarom van""".split()  # noqa: SIM905
)
_UNACCENTED_FILLER = frozenset(map(unaccented, _ROMAN_FILLER))
_LETTERS = "".join(chr(code) if chr(code).isalpha() else " " for code in range(128))
_WORD = lazy_regex(r"(?<![\w./-])[^\W\d_]+(?![\w/-]|\.\w)")
# A pair of characters with one of these mostly spans two words, and seldom occurs again.
_PARTICLE = lazy_regex("[的了是在又吗呢吧啊也都就还和我你这那么怎\u3041-\u3096]")
_PARTICLE_WEIGHT = 0.25
_MARKUP = lazy_regex(r"""[#*`_=~|\[\]{}()<>"]+""")
_IDENTIFIER = lazy_regex(r"\w[_.]\w|[a-z][A-Z]|[A-Za-z]\d|^[A-Z]{5,}$")
_NOT_LATIN = lazy_regex(r"[^\W\d_a-zA-Z\u00c0-\u024f\u1e00-\u1eff]")


class Query(Struct, frozen=True):
    text: str
    terms: dict[str, float]
    subject_words: int  # distinct words that name something; an identifier counts double
    foreign: bool  # mostly in a language that an English-only model cannot read


def clipped(text: str) -> str:
    return shorten(text.strip(), _MAX_CHARS)


def names_a_subject(prompt: str) -> bool:
    """Most prompts in a session are replies such as "yes" or "fix 2 and 6", and name none."""
    text = clipped(prompt)
    opening = text[: max(text.find(" ", _TELLING_CHARS), 0)]  # which mostly settles a long one
    return any(analyse(part).subject_words for part in (opening, text) if part)


def for_embedding(text: str) -> str:
    """Each mark would cost a token, and time, and means nothing to the model."""
    return _MARKUP.sub(" ", text[: 12 * MAX_TOKENS])


def analyse(text: str) -> Query:
    counts: Counter[str] = Counter()
    subject_words, roman = 0, _is_roman_but_not_english(text)
    for token, times in Counter(tokens(text)).items():
        if token.lower() in OTHER_STOP_WORDS or (roman and token.lower() in _UNACCENTED_FILLER):
            continue
        found = terms_of_token(token)
        if is_unspaced(token):
            subject_words += len(token) // 2
            found = found[len(token) :] or found  # pairs, unless it is a single character
        elif token.isdigit() and len(token) <= 2:
            pass  # mostly the number of an option
        elif not _STEERING.issuperset(found) and not all(term in counts for term in found):
            subject_words += 2 if _IDENTIFIER.search(token) else 1
        for term in found:
            counts[term] += times
    weights = {term: 1 + math.log(count) / 2 for term, count in counts.items()}
    for term in weights.keys() & terms(title(text)):
        weights[term] *= _TITLE_WEIGHT
    for term in () if text.isascii() else filter(_PARTICLE.search, weights):
        weights[term] *= _PARTICLE_WEIGHT
    return Query(text, weights, subject_words, roman or _is_other_script(text))


def is_foreign(text: str) -> bool:
    """Whether it begins in another language than English."""
    return _is_other_script(text) or _is_roman_but_not_english(text)


def _is_roman_but_not_english(text: str) -> bool:
    start = text[:_TELLING_CHARS].lower()
    if start.isascii() and len(_ROMAN_FILLER.intersection(start.translate(_LETTERS).split())) < 2:
        return False  # several times quicker, and it is asked of every hit
    words = set(_WORD.findall(start))
    return len(words & _ROMAN_FILLER) >= max(2, len(words & STOP_WORDS) + 1)


def _is_other_script(text: str) -> bool:
    start = text[:_TELLING_CHARS]
    return not start.isascii() and 3 * len(_NOT_LATIN.findall(start)) > sum(map(str.isalpha, start))
