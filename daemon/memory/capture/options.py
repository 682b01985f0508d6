"""Which options of a list a short reply picks, since a bare "3" means nothing alone. Pure."""

import re

from claude_hooks.daemon.core.framing import one_line
from claude_hooks.providers.lazy_regex import lazy_regex

_LONGEST_CHOICE = 80
_OPTION_CHARS = 160
_OFFER_CHARS = 8000
_LETTERS = "ABCDE"

_NAME = lazy_regex(r"(?a)(?<![\w.])(?:\d\d?|[A-E])(?![\w%]|\.\d)|^[a-e]$|(?<=ion )[a-e]\b")
_SPACED = r"\b(?:{})(?=\W*$|,| (?:{})\b)"  # "the last commit" picks nothing
# For each language: a pattern with a gap, and what fills it for the first five and for the last.
_ORDINALS = (
    (
        "(?:^|\\bthe )" + _SPACED.format("{}", "one|option|approach|variant|idea|please"),
        ("first|1st|former", "second|2nd", "third|3rd", "fourth|4th", "fifth|5th", "last|latter"),
    ),
    (
        _SPACED.format("(?:{})e[nrs]?", "Variante|Option|Lösung|Vorschlag|Ansatz|bitte"),
        ("erst", "zweit", "dritt", "viert", "fünft", "letzt"),
    ),
    (
        _SPACED.format("(?:{})[ao]?", "opción|opção|alternativa|por favor"),
        ("primer|primeir", "segund", "tercer|terceir", "cuart|quart", "quint", "últim"),
    ),
    (
        _SPACED.format("{}", "option|solution"),
        ("premi(?:er|ère)", "deuxième", "troisième", "quatrième", "cinquième", "derni(?:er|ère)"),
    ),
    (
        _SPACED.format(r"(?:{})\w\w", "вариант|способ"),
        ("перв", "втор", "трет", "четв[её]рт", "пят", "последн"),
    ),
    (
        r"(?:{})(?:[个個种種项項]|方?案|\W*$)",
        ("第一", "第二", "第三", "第四", "第五", "最[后後]一"),
    ),
    (
        "(?:{})(?:[でをが]|の(?:[案方でを]|やつ|もの))",
        (*(f"{n}[つ番]目" for n in "一二三四五"), "最後"),
    ),
    (
        r"(?:{})(?:로|\W*$| ?(?:거|걸|것|안|옵션|방법))",
        (*(f"{n} ?번째" for n in "첫두세네"), "다섯 ?번째", "마지막"),
    ),
)
_PLACES = [
    lazy_regex("|".join(form.format(words[at]) for form, words in _ORDINALS), re.IGNORECASE)
    for at in range(6)
]


def options_picked(reply: str, offer: str) -> list[str]:
    """Each with its number or letter."""
    if len(reply) > _LONGEST_CHOICE:
        return []
    bare = re.sub(r"[*_#]", "", offer[-_OFFER_CHARS:])
    names = [name.upper() for name in _NAME.findall(reply)] or _named_by_place(reply, bare)
    return [f"{name}: {text}" for name in dict.fromkeys(names) if (text := _option(name, bare))]


def with_options_named(reply: str, offer: str) -> str:
    options = options_picked(reply, offer)
    return f"{reply} ({'; '.join(options)})" if options else reply


def _named_by_place(reply: str, offer: str) -> list[str]:
    *counted, last = (bool(place.search(reply)) for place in _PLACES)
    if not (last or any(counted)):
        return []
    numbers = [name for name in "123456789" if _option(name, offer)]
    offered = numbers or [name for name in _LETTERS if _option(name, offer)]
    picked = [name for name, is_picked in zip(offered, counted, strict=False) if is_picked]
    return picked + offered[-1:] if last else picked


def _option(name: str, offer: str) -> str:
    """As in "3. Redis", "Option C: Redis" or a table's row, on a line of its own or not."""
    label = rf"\(?{name} ?(?:[.):|：、）]|[-–—] ) *"
    on_its_line = re.findall(rf"(?m)^[ |>-]*(?:[^\W\d]+ ?)?{label}(\S.*)", offer)
    in_a_sentence = re.findall(rf"[:;,.] (?:or |and )?(?:[^\W\d]+ )?{label}(\S.*)", offer)
    text = "".join((on_its_line or in_a_sentence)[:1])
    return one_line(re.split(r"[.;。] |, (?:or )?\(?\w[.)] |\|", text)[0], _OPTION_CHARS)
