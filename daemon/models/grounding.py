"""Whether what a model wrote comes from what it was given. Its own confidence is no guide.

This goes by words, so it catches text that is off the subject, and not a wrong conclusion.
"""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from claude_hooks.providers.memory.sentences import split_clauses
from claude_hooks.providers.memory.terms import is_unspaced, terms, terms_of_token, tokens

_LEAST_SHARE = 0.4  # which leaves room for a paraphrase
_SHARE_OF_FEW, _FEW = 0.6, 3  # a short text matches by chance more easily
_PASSAGE_TERMS = 80
# They fit any subject: filler, and the commonest words of other European languages.
_COMMON = frozenset(
    terms(
        """always never every please prefer instead must use using run write make sure user need
        der die das den dem des ein eine einen ist sind war und oder nicht mit von zu auf fur im
        le la les un une du de est sont et pas pour dans avec que qui sur
        el los las una es son y en con por para del se il di che non per e um uma os em com nao
        het een van niet op te"""
    )
)


def words_of(text: str) -> set[str]:
    """One term for each word or name that says what the text is about."""
    found: set[str] = set()
    for token in tokens(text):
        if is_unspaced(token):
            found.update(map("".join, pairwise(token)))
        else:
            found.update(terms_of_token(token)[-1:])
    return found - _COMMON


class SourceText:
    def __init__(self, text: str) -> None:
        self._numbers = _numbers(text)
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, term in enumerate(terms(text)):
            self._places[term].append(place)

    def names(self, name: str) -> bool:
        return set() < words_of(name) <= self._places.keys()

    def doubt(self, statement: str) -> str:
        """Why this does not bear the statement out. Empty if it does."""
        if statement.rstrip().endswith(("?", "\uff1f")):
            return "it is a question"
        if unknown := _numbers(statement) - self._numbers:
            return f"its source never has the number {min(unknown)}"
        said, sentences = words_of(statement), split_clauses(statement)
        found = {word for one in sentences for word in self._in_one_passage(words_of(one))}
        needed = max(_LEAST_SHARE * len(said), min(_SHARE_OF_FEW * len(said), _FEW), 1)
        return "few of its words stand together in its source" if len(found) < needed else ""

    def _in_one_passage(self, words: set[str]) -> set[str]:
        """A long record has most everyday words somewhere."""
        seen = sorted((at, word) for word in words for at in self._places.get(word, ()))
        inside: Counter[str] = Counter()
        best: set[str] = set()
        first = 0
        for place, word in seen:
            inside[word] += 1
            while seen[first][0] <= place - _PASSAGE_TERMS:
                inside[seen[first][1]] -= 1
                first += 1
            best = max(best, set(+inside), key=len)
        return best


def _numbers(text: str) -> set[str]:
    return {one.lstrip("0") for one in re.findall(r"\d+", re.sub(r",(?=\d{3}\b)", "", text))} - {""}
