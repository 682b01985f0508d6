"""Cutting text into search terms, the same way for memories and for queries.

`parseConfig`, `parse_config` and `PARSE-CONFIG` all give parse, config and parseconfig. Accents
are dropped. Scripts written without spaces give each character and each pair of characters.
"""

import threading
import unicodedata
from functools import cache, lru_cache
from itertools import chain, pairwise
from typing import Any

from claude_hooks.providers.lazy_regex import lazy_regex

_MAX_TERM_CHARS = 48

STOP_WORDS = frozenset(
    """a about above after again against all also am an and any are aren as at be because been
    before being below between both but by can cannot could couldn d did didn do does doesn doing
    don down during each few for from further had hadn has hasn have haven having he her here hers
    herself him himself his how i if in into is isn it its itself just ll m me more most my myself
    no nor not now of off on once only or other our ours ourselves out over own re s same she
    should shouldn so some such t than that the their theirs them themselves then there these they
    this those through to too under until up ve very was wasn we were weren what when where which
    while who whom why will with won would wouldn you your yours yourself""".split()  # noqa: SIM905
)

# Those of German, Spanish and Russian that are no English word or common name in code, unaccented.
# They are indexed but not searched for: they would lead a question to any turn in its language.
OTHER_STOP_WORDS = frozenset(
    """aber auch auf aus bei beim damit dann dass denn dich diese diesem diesen dieser dieses doch
    durch ein eine einem einen einer eines fur gegen gibt hab habe haben hatte hatten hier ich
    ihr ihre ist jetzt kann kannst kein keine konnen mehr mein meine mich mir muss nach nicht
    noch nur oder ohne schon sehr sein seine sich sie sind soll sollen uber und unser unsere
    unserem unseren unserer unter vom vor waren warum weil welche welchem welchen welcher
    welches wenn wer werden wie wieder wieso wir wird wurde wurden zu zum zur
    como cual cuales cuando cuanto desde donde ella entre eso esta estan este esto fue hemos muy
    nos nuestra nuestras nuestro nuestros pero por porque que quien sobre tenemos tiene una unas
    unos
    а без бы был была были было быть в вам вас во вот все вы где да для до его ее еи если есть
    еще же за зачем здесь и из или им их к как какая какие какое какои ко когда кто ли мне меня
    мы на над нам нас наш наша наше наши нашеи наших не нет ни но ну о об он она они оно от по
    под почему при про с сколько со так там то только ты у уже чего чем через что чтобы эта эти
    это этот я
    """.split()  # noqa: SIM905
)

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
_LETTERS = rf"[^\W_{_UNSPACED}]+"
_TOKEN = lazy_regex(rf"{_LETTERS}(?:(?:_+|[.-]){_LETTERS})*|[{_UNSPACED}]+")
_ASCII_TOKEN = lazy_regex(r"[a-zA-Z0-9]++(?:(?:_+|[.-])[a-zA-Z0-9]++)*")  # the same, faster
_UNSPACED_START = lazy_regex(f"[{_UNSPACED}]")
_PART = lazy_regex(r"[A-Z]+(?:s\b|(?![a-z]))|[A-Z]?[a-z]+|\d+|[^\W\da-zA-Z_]+")
_ACCENT = lazy_regex("[\u0300-\u036f]")
_UNACCENTED = {"ß": "ss", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "ı": "i"}

_stemmer_lock = threading.Lock()


def terms(text: str) -> list[str]:
    found = tokens(text)
    are_short = max(map(len, found), default=0) <= _MAX_TERM_CHARS  # which spares a call for each
    return list(chain.from_iterable(map(_cached_terms if are_short else terms_of_token, found)))


def tokens(text: str) -> list[str]:
    """Words and whole identifiers."""
    return _ASCII_TOKEN.findall(text) if text.isascii() else _TOKEN.findall(unaccented(text))


def unaccented(text: str) -> str:
    if text.isascii():
        return text
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    for letter, plain in _UNACCENTED.items():  # many times quicker than `translate`
        bare = bare.replace(letter, plain)
    return unicodedata.normalize("NFC", bare)


def is_unspaced(token: str) -> bool:
    return not token.isascii() and _UNSPACED_START.match(token) is not None


def terms_of_token(token: str) -> tuple[str, ...]:
    return _cached_terms(token) if len(token) <= _MAX_TERM_CHARS else _terms(token)


def _terms(token: str) -> tuple[str, ...]:
    if is_unspaced(token):
        return (*token, *map("".join, pairwise(token)))
    parts = _PART.findall(token)
    words = [word for word in map(str.casefold, parts) if word not in STOP_WORDS]
    if len(parts) > 1:
        words.append("".join(parts).casefold())
        if "." in token or "-" in token:
            for name in dict.fromkeys(token.replace("-", ".").split(".")):
                if len(pieces := _PART.findall(name)) > 1:
                    words.append("".join(pieces).casefold())
    with _stemmer_lock:
        stems = _stemmer().stemWords(words)
    if max(map(len, stems), default=0) > _MAX_TERM_CHARS:
        stems = [stem[:_MAX_TERM_CHARS] for stem in stems]
    return tuple(stems)


_cached_terms = lru_cache(20_000)(_terms)


def drop_cached_words() -> None:
    """For when text is forgotten."""
    _cached_terms.cache_clear()


@cache
def _stemmer() -> Any:
    import Stemmer  # not while memory is off, when only `forget` folds text

    return Stemmer.Stemmer("english", 0)
