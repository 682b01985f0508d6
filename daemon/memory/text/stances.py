"""Which of an instruction's words it asks for, and which it turns down. Nine languages. Pure.

This is rough: it goes by the clauses in which a negation stands.
"""

from typing import NamedTuple

from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.terms import (
    OTHER_STOP_WORDS,
    is_unspaced,
    terms_of_token,
    tokens,
)

# These turn down only what follows them, and the next only what comes before.
_FROM_HERE = (
    r"\b(?:instead of|rather than|without|(?:away|switch\w*|mov\w+|migrat\w+) from|statt|anstatt"
    r"|ohne|en vez de|en lugar de|sin|au lieu de|plutôt que|sans|em vez de|sem|вместо|без)\b|而不是"
)
_UP_TO_HERE = r"ではなく|じゃなく|の代わりに|をやめて|대신|말고"
_NEGATION = lazy_regex(
    rf"(?i){_FROM_HERE}|{_UP_TO_HERE}"
    r"|\b(?:not|no more|no|never|none|nothing|cannot|\w+n['’]t|dont|avoid|stop(?:ped)?|quit|dropped"
    r"|forbidden|banned|nicht|nichts|nie|niemals|kein\w{0,2}|schluss|nunca|nada|deja de|dejamos"
    r"|pas|jamais|ne|fini|não|chega|не|нельзя|никаких|никогда|хватит)\b"
    r"|[不没沒别別勿]|禁止|ない|ません|やめ|不要|않|금지|지 ?마|그만"
)
_CLAUSE_END = lazy_regex(
    r"(?i)[.!?:](?:\s|$)|[,;()\n，。；、！：—]| - |\b(?:but|sondern|sino|mais|but only)\b"
    rf"|(?={_FROM_HERE})|(?<=なく)|(?<=代わりに)|(?<=やめて)|(?<=대신)|(?<=말고)"
    r"|(?<!\bdo)(?<!\bis)(?<!are)(?<!ust)(?<!uld)(?<!may)(?<!oes)(?<!ill) (?=not\b)"
    r"| (?:and|und|y|et|e|и|а) (?=(?:never|no|don['’]t|nicht|kein\w*|nunca|pas|não|не)\b)"
)
_MOVED_TO = lazy_regex(r"(?i)(\b(?:switch|mov|migrat)\w* from \S+) to\b")
# What says that a sentence is a rule, or a change of one, and not what the rule is.
_FRAME = lazy_regex(
    r"(?i)\b(?:always|ever|please|remember|from now on|going forward|in (?:the )?future|anymore"
    r"|us(?:e|es|ing)|instead|actually|longer|switch(?:ed)?|moved|ok|okay|told|said|already|rule"
    r"|(?:this|the) (?:repo|project|codebase)"
    r"|immer|bitte|ab|sofort|künftig|zukunft|der|die|das|den|dem|mit|benutze?n?|verwende?n?"
    r"|siempre|a partir de ahora|ahora|por favor|usa(?:mos|r)?|uses|ya|el|la|los|las|de|en|con"
    r"|toujours|désormais|maintenant|utilise\w*|le|les|des|du|avec|plus|sempre|agora"
    r"|всегда|теперь|отныне|впредь|пожалуйста|больше|использу\w+)\b"
    r"|以后|以後|今后|今後|从现在起|从现在开始|总是|一律|所有的?|改用|改成|使用|[请都要用再的了]"
    r"|これからは?|常に|必ず|いつも|ください|[ぁ-ん]|使|앞으로는?|이제부터는?|이제|항상|[해써]?줘"
)
# Search passes over these, but each has an opposite.
_SMALL_BUT_TELLING = frozenset(
    ["before", "after", "above", "below", "over", "under", "only", "up", "down", "off", "more"]
)
_STEM_CHARS, _CYRILLIC_STEM_CHARS = 6, 5  # so a word is also found in a related language


class Stance(NamedTuple):
    stem: str
    is_wanted: bool


def words_of(text: str) -> dict[Stance, str]:
    """In their order, each with its spelling. Scripts without spaces give pairs of characters."""
    words: dict[Stance, str] = {}
    for clause in _CLAUSE_END.split(_MOVED_TO.sub(r"\1,", text)):
        is_wanted = _NEGATION.search(clause) is None
        for token in tokens(_FRAME.sub(" ", _NEGATION.sub(" ", clause))):
            for stem in _stems_of(token):
                words.setdefault(Stance(stem, is_wanted), token)
    return words


def _stems_of(token: str) -> tuple[str, ...]:
    if is_unspaced(token):
        return terms_of_token(token)[len(token) :] or (token,)
    if (folded := token.casefold()) in _SMALL_BUT_TELLING:
        return (folded,)
    if folded in OTHER_STOP_WORDS:
        return ()
    if not token.isalpha():  # a number or a name, in which every character counts
        return (folded,)
    length = _STEM_CHARS if token.isascii() else _CYRILLIC_STEM_CHARS
    return tuple(term[:length] for term in terms_of_token(folded)[-1:])
