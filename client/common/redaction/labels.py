"""Secrets that are known by a label before them, in settings, code and sentences.

The search goes from a label's stem to the name around it, then over what links the name to a
value. Each step reads a bounded stretch, so cost grows with the text alone.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from . import values, vocabulary
from .reading import Value, end_of, value_at
from .spans import Span, Triggers, places_of, regex
from .vocabulary import Label


class LabelContext(Enum):
    LITERAL = auto()  # `NAME=value`, `--name value`, XML: the value cannot be a variable
    FIELD = auto()  # `name: value`, `name=value`: settings, but also code and prose
    CODE = auto()  # `name = value`, `f("name", value)`
    STATEMENT = auto()  # "the password is value"
    NEARBY = auto()  # "password value", or a value on the next line


class _Name(NamedTuple):
    start: int
    end: int
    label: Label


_NAME_CHARS = 64
_SPACE = r"[ \t\u00a0\u202f\u3000]"
_CLOSING = r"""\\?["'`”」]?\]?\*{0,2}"""
_NEW_LINE = r"\r?\n(?:[ ]{0,8}\d{1,7}[\t→])?[ \t]{0,40}"  # the Read tool numbers its lines
_TYPE = r"(?:\??:[ ]?&?(?i:str|string|bytes|SecretStr)|[ ]string)(?=[ ]?=)"
_SIGN = r":=|=>|\?=|\|\||\?\?|=(?![=~])|:(?!:)|[：＝]"
_WRAPPER = r"""(?:SecretStr|Secret|Some|String::from|Field)\((?:default=)?(?=["'])|&\w{1,40}[ ]"""
_ASSIGNMENT = (
    rf"{_CLOSING}(?:{_TYPE})?(?P<sign>{_SPACE}{{0,40}}(?:{_SIGN}))(?:\*\*(?= ))?"
    rf"(?P<gap>{_SPACE}{{0,40}})(?P<block>[|>][-+]?(?=\r?\n))?(?P<line>{_NEW_LINE})?(?:{_WRAPPER})?"
)
_NAME_FIELD = r"""(?i)(?:name|key|type)\\?["']?[ ]{0,8}[:=][ ]?\\?["']?[\w.]*$"""
_VALUE_FIELD = (
    rf"""\\?["']?,?(?:{_NEW_LINE}|[ ]{{1,8}})\\?["']?[Vv]alue\\?["']?[ ]{{0,8}}[:=][ ]?"""
)
_SETTER = r"""(?i)(?:define|env|environ\.get|setdefault|property|header)\([ ]?["']$"""
_DIRECTIVE = r"(?:\bENV|\bsetenv|\bsetx|\bconfig(?:ure)? set|\bset -[gxU]+|\blogin \S+)[ ]+$"
_WORD_GAP = r"(?:[ \t]|\\\r?\n){1,12}(?![-=])"
_IS = "|".join(sorted(vocabulary.IS_WORDS))
_OF = "|".join(sorted(vocabulary.OF_WORDS))
_SENTENCE = (
    rf"{_CLOSING}(?:[ ](?:{_OF})(?:[ ][^\s:]{{1,40}}){{1,6}}?)?"
    rf"(?:(?P<verb>[ ](?:is[ ](?:now|still|just|set[ ]to)|{_IS})):?[ ]|[ ]?[:：][ ]?"
    rf"|[ ](?:[-–—→]|->)[ ]|(?<![\"'])[ ]{{1,40}}\|[ ])"
    rf"|{_CLOSING}[ ]?[码碼]?{vocabulary.IS_WITHOUT_SPACES}[ :：、]{{0,2}}"
)
_ENCODED = r"[A-Za-z0-9_+/.:-]{16,}=*"
_TYPE_NAME = r"(?:[A-Z][a-z]+)*(?:Str|String|Field|Type|Array|Buffer|Like|Options|Input|Schema)"
_FOREIGN = Triggers(
    {phrase: label for label, phrases in vocabulary.FOREIGN_LABELS.items() for phrase in phrases}
)


def find_labelled(text: str, lower: str) -> Iterator[Span]:
    covered = 0
    for name in sorted([*_english_names(text, lower), *_foreign_names(lower)], key=itemgetter(0)):
        if name.start >= covered and (span := _secret_after(name, text)):
            covered = span.end
            yield span


@lru_cache(4096)
def label_of(name: str, word_before: str = "") -> Label | None:
    words = values.words_of(name)
    while len(words) > 1 and words[-1] in vocabulary.WHICH_ONE:
        words.pop()
    if words[-3:] == ["secret", "key", "base"] or words[-2:] == ["pin", "code"]:
        words.pop()
    if words and (label := _label_at_end([word_before.lower(), *words])):
        return None if name.lower() == "auth" else label
    if name.isupper() and vocabulary.ABOUT_ONE.isdisjoint(words[-2:]):  # as in API_KEY_OPENAI
        for end in range(1, len(words)):
            if _label_at_end(["", *words[:end]]) in (Label.PASSWORD, Label.KEY, Label.TOKEN):
                return Label.LOOKUP
    return None


def _label_at_end(words: list[str]) -> Label | None:
    before, last = words[-2:]
    if last not in vocabulary.LAST_WORDS:  # as in PGPASSWORD and apikey
        joined = regex("(.+?)(password|passwd|pwd|pass|secret|token|key)").fullmatch(last)
        if not joined:
            return None
        before, last = joined.groups()
        if last in ("pass", "key") and before not in vocabulary.OF_A_SECRET | {"db", "pg"}:
            return None
    label = vocabulary.LAST_WORDS[last]
    if before in vocabulary.OF_NO_SECRET:
        # "Wrong password: users get a 500" is prose, but "wrong password: hunter2" is not.
        return Label.TOKEN if label is Label.PASSWORD else None
    if last == "pass":
        return Label.PASSWORD if before in vocabulary.OF_A_PASSWORD else label
    if last in ("key", "token", "secret") and before in vocabulary.OF_A_SECRET:
        return Label.KEY
    return label


def _english_names(text: str, lower: str) -> Iterator[_Name]:
    end = 0
    stems = filter(lower.__contains__, vocabulary.STEMS)
    for place in sorted(place for stem in stems for place in places_of(stem, lower)):
        if place < end:
            continue
        rest = regex(rf"[a-z0-9_-]{{1,{_NAME_CHARS}}}").match(lower, place)
        end = rest.end() if rest else place
        # Reversed, because a pattern can only be anchored at its beginning.
        before = text[max(place - _NAME_CHARS, 0) : place][::-1]
        if found := regex(r"([A-Za-z0-9_-]*)(?: ([A-Za-z]+))?").match(before):
            start = place - found.end(1)
            if label := label_of(text[start:end], (found[2] or "")[::-1]):
                yield _Name(start, end, label)


def _foreign_names(lower: str) -> Iterator[_Name]:
    for phrase, label in _FOREIGN.present(lower):
        for place in places_of(phrase, lower):
            if phrase.isascii() and len(phrase) <= 6 and lower[place - 1 : place].isalpha():
                continue  # "enclave" holds no "clave"
            ending = regex("[a-zà-ɏа-я]{0,4}").match(lower, place + len(phrase))
            yield _Name(place, ending.end() if ending else place, label)


def _secret_after(name: _Name, text: str) -> Span | None:
    for setting, position in _links(name, text):
        value = value_at(text, position)
        if value is None:
            continue
        if setting is not LabelContext.NEARBY and name.label is Label.PASSWORD:
            value = _with_further_words(value, setting)
        if _is_secret(value, name.label, setting, text[name.start : name.end]):
            distinctive = _is_distinctive(value, name.label, setting)
            return Span(value.start, end_of(value, text), distinctive)
    return None


def _links(name: _Name, text: str) -> Iterator[tuple[LabelContext, int]]:
    """Each place where the name's value may stand."""
    written, before = text[name.start : name.end], text[max(name.start - 40, 0) : name.start]
    if link := regex(_ASSIGNMENT).match(text, name.end):
        is_empty = link["sign"] == "=" and written.isupper() and link["gap"]  # as in `TOKEN= make`
        is_choice = link["sign"] == " :" and before.endswith(('? "', "? '", "? "))
        may_run_on = link["sign"] in (":", "：") and written.lower() != "pass"
        if is_empty or is_choice or (link["line"] and not may_run_on):
            return
        position = link.end()
        if link["sign"] == " =" and before.endswith(", "):  # user, password = "jo", "…"
            first = regex(r"""["'][^"'\n]{0,200}["'], """).match(text, position)
            position = first.end() if first else position
        yield _setting_of(written, before, link.groupdict()), position
        return
    if (link := regex(_VALUE_FIELD).match(text, name.end)) and regex(_NAME_FIELD).search(before):
        yield LabelContext.LITERAL, link.end()
    elif before.endswith("<") and regex(r">[^<\n]{1,512}</").match(text, name.end):
        yield LabelContext.LITERAL, name.end + 1
    elif link := regex(r"""["'],[ ]?(?=["'])""").match(text, name.end):
        if written.startswith("--") or regex(_SETTER).search(before):
            yield LabelContext.CODE, link.end()
    elif link := regex(_SENTENCE).match(text, name.end):
        yield (
            LabelContext.STATEMENT if link["verb"] in (" is", " is now") else LabelContext.NEARBY,
            link.end(),
        )
    if link := regex(_WORD_GAP).match(text, name.end):
        is_option = written.startswith("-") and not before[-1:].isalnum()
        if is_option or written == "requirepass" or regex(_DIRECTIVE).search(before):
            yield LabelContext.LITERAL, link.end()
        elif name.label is not Label.NUMBER or written != "pin":  # "pin 2024" is a verb
            yield LabelContext.NEARBY, link.end()
    elif not written[-1].isascii():
        yield LabelContext.NEARBY, name.end


def _setting_of(name: str, before: str, link: dict[str, str]) -> LabelContext:
    sign = link["sign"]
    if link["line"]:
        return LabelContext.LITERAL if link["block"] else LabelContext.NEARBY
    if sign == "=" and (name.isupper() or name.startswith("-") or before.endswith(("?", "&", ";"))):
        return LabelContext.LITERAL
    if regex(r"\b(?:self\.|this\.|const |let |var |val )$").search(before):
        return LabelContext.CODE
    return (
        LabelContext.FIELD
        if sign == "=" or sign.strip() in (":", "：", "＝")
        else LabelContext.CODE
    )


def _with_further_words(value: Value, setting: LabelContext) -> Value:
    """A passphrase without quotes runs to the end of its line or sentence."""
    more = regex(r"(?: [a-z]{3,12}){2,23}(?=$|[.,])").match(value.following)
    if value.quote or not more or not (value.text.isascii() and value.text.isalpha()):
        return value
    words = [value.text.lower(), *more[0].split()]
    if any(word in vocabulary.NO_VALUES for word in words[1:]):
        return value
    if _describes(value.text) and value.text != "correct":  # the horse's passphrase begins so
        return value
    if setting is LabelContext.LITERAL and (len(words) < 4 or words[1] in vocabulary.PROGRAMS):
        return value  # a command follows
    return value._replace(text=value.text + more[0], following=value.following[more.end() :])


def _is_secret(value: Value, label: Label, setting: LabelContext, name: str) -> bool:
    text = value.text
    if label is Label.NUMBER:
        is_number = regex(r"\d{4,10}|\d{3}[ -]\d{3}").fullmatch(text) is not None
        is_card_code = name.lower().endswith(("cvv", "cvc")) and text.isdigit()
        return is_number or is_card_code or (values.is_random(text) and "pin" not in name.lower())
    if values.is_reference(text) or not regex(r"\w").search(text):
        return False
    if not value.quote and _is_code(value, setting):
        return False
    is_a_variable = setting is LabelContext.LITERAL and (
        "_KEY" in name or (name.endswith(("_AUTH", "_SALT", "_PEPPER")) and values.is_odd(text))
    )
    if label is Label.LOOKUP and not is_a_variable:
        return regex(_ENCODED).fullmatch(text) is not None and values.is_random(text)
    if setting in (LabelContext.STATEMENT, LabelContext.NEARBY):
        return _is_secret_in_prose(value, label, setting)
    if values.is_odd(text):
        return label is not Label.TOKEN or setting is LabelContext.LITERAL or _is_like_a_token(text)
    if label in (Label.TOKEN, Label.LOOKUP) and setting is not LabelContext.LITERAL:
        ends_a_field = (
            setting is LabelContext.FIELD and not value.following and name.lower() != "pass"
        )
        is_given = value.quote in ("'", '"') or ends_a_field
        return is_given and values.could_be_a_password(text) and not _names_a_secret(text)
    return _is_secret_word(value, label, setting, name)


def _is_code(value: Value, setting: LabelContext) -> bool:
    text = value.text
    if setting is LabelContext.LITERAL:  # where only a call or an attribute gives code away
        return values.is_expression(text) and regex(r"[(\[]|^\w+\.\w+$").search(text) is not None
    if values.is_expression(text) or (value.following[:1] == ":" and not values.is_random(text)):
        return True
    is_variable = regex(r"[A-Za-z_]+\d").fullmatch(text) and _names_a_secret(text)
    return bool(is_variable) and _ends_like_code(value, setting)


def _ends_like_code(value: Value, setting: LabelContext) -> bool:
    return (
        setting is LabelContext.CODE
        or regex(r"[,;)\]]| *[}|=?{]").match(value.following) is not None
    )


def _is_like_a_token(text: str) -> bool:
    """For an odd value. A lexer's tokens and a test's name are odd too."""
    if len(text) >= 12 and values.is_random(text):
        return True
    if not regex(r"[\w!@#$%^&*+/=.:~|-]+").fullmatch(text) or regex(r"Test[A-Z_]|\*\*").match(text):
        return False
    return values.is_random(text) or regex(r"\d\d|\d[A-Za-z]|^[a-z]+\d$").search(text) is not None


def _is_secret_in_prose(value: Value, label: Label, setting: LabelContext) -> bool:
    text = value.text
    if label is not Label.PASSWORD:
        if setting is LabelContext.NEARBY and label is Label.TOKEN:
            is_one_run = regex(r"[\w+/.!@#$%-]{10,}=*").fullmatch(text) is not None
            return is_one_run and values.is_random(text)
        return values.is_odd(text) and _is_like_a_token(text)
    if values.is_odd(text):
        return text.isascii() or text[-1].isdigit()
    if value.quote and not (value.quote == "`" and setting is LabelContext.NEARBY):
        return not _names_a_secret(text) and regex(r"\w").match(text) is not None
    if values.is_passphrase(text) and len(values.words_of(text)) >= 3:
        return setting is LabelContext.STATEMENT or text.count("-") >= 2
    ends_the_sentence = regex(r"$|[.,!](?: |$)").match(value.following) is not None
    if setting is not LabelContext.STATEMENT or not ends_the_sentence:
        return False
    return text.isalnum() and len(text) >= 4 and not _describes(text)


def _describes(word: str) -> bool:
    """As in "the password is hashed"."""
    ending = regex(r"(?:ed|ing|ly|[ai]ble|ive|al|ent|ant|less|ous)$")
    return word.lower() in vocabulary.NO_VALUES or ending.search(word) is not None


def _is_secret_word(value: Value, label: Label, setting: LabelContext, name: str) -> bool:
    """For an assigned value that could be a word, a variable or a message."""
    text, words = value.text, values.words_of(value.text)
    if words and "".join(words) in "".join(values.words_of(name)):
        return False  # it repeats the name
    if text.isdigit():
        return len(text) >= 4 and (label is not Label.LOOKUP or len(text) >= 6)
    names_a_secret = _names_a_secret(text)
    if label is not Label.PASSWORD and (value.quote == "`" or text.startswith("_")):
        return False  # a command in Markdown, or the name under which something is stored
    if value.quote:
        if " " in text.strip():
            is_message = "password" in words or (names_a_secret and not text.islower())
            return not is_message and text == text.strip()
        return text.lower() not in ("true", "false", "string", "none", "null", "required")
    if text.lower() in vocabulary.NO_VALUES or regex(_TYPE_NAME).fullmatch(text):
        return False
    if setting is LabelContext.LITERAL:
        return True
    if words and _is_name(text) and (label is Label.KEY or _ends_like_code(value, setting)):
        is_heading = name[0].isupper() or not name.isascii()  # as in a note, and not in code
        is_one_word = len(text) >= 6 and (text.lower() if is_heading else text) == words[0]
        if not is_one_word or names_a_secret:
            return False
        if _ends_like_code(value, setting):
            return label is Label.PASSWORD
    goes_on = regex(r" [A-Za-z(]").match(value.following) is not None
    if goes_on and (label is Label.KEY or names_a_secret or _describes(text)):
        return False
    return len(text) >= 3 or not text.isascii()


def _names_a_secret(text: str) -> bool:
    """As a variable or a message does: `hashedPassword`, "Enter your key"."""
    return any(
        word.removesuffix("s") in vocabulary.LAST_WORDS or word in vocabulary.LAST_WORDS
        for word in values.words_of(text)
    )


def _is_name(text: str) -> bool:
    return regex(r"[A-Za-z_$][\w$]*!?").fullmatch(text) is not None


def _is_distinctive(value: Value, label: Label, setting: LabelContext) -> bool:
    if value.text.isdigit() and label in (Label.NUMBER, Label.PASSWORD):
        return values.is_distinctive_number(value.text)
    if label is Label.LOOKUP:
        return values.is_random(value.text)
    if values.is_distinctive(value.text):
        return True
    could_be_code = not value.quote and setting in (LabelContext.FIELD, LabelContext.CODE)
    if could_be_code and (label is not Label.PASSWORD or "_" in value.text):
        return False
    if could_be_code and _is_name(value.text) and not value.text.islower():
        is_long = len(values.words_of(value.text)) >= 3
        return is_long and not _names_a_secret(value.text)
    return values.is_passphrase(value.text)
