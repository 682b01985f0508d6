"""Reading the value that stands at some place in a text."""

from typing import NamedTuple

from .spans import regex
from .values import trimmed

_QUOTED_CHARS = 512
_JUDGED_CHARS = 128  # so that values which turn out to be none cost little, however long

_QUOTED = rf"""(?x)[bru]?(?:
    \\"((?:[^"\\\n]|\\[^"\n]){{0,{_QUOTED_CHARS}}}+)\\"        # in JSON that is itself quoted
  | "{{3}}([^"\n]{{1,{_QUOTED_CHARS}}}+)"{{3}}
  | "((?:[^"\\\n]|\\.){{0,{_QUOTED_CHARS}}}+)"(?![A-Za-z0-9])
  | '([^'\n]{{0,{_QUOTED_CHARS}}}+)'(?![A-Za-z0-9])
  | `([^`\n]{{0,{_QUOTED_CHARS}}}+)`(?![A-Za-z0-9])
  | [“„«‘「『][ ]?([^”“»’」』\n]{{0,{_QUOTED_CHARS}}}?)[ ]?[”“»’」』]
  | \*\*([^*\s]{{1,{_JUDGED_CHARS}}}+)\*\* )"""
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai and East Asian
_PUNCTUATION = r"\u3000-\u303f\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f—”»،"
_FIELD = r"(?:[A-Z]?[a-z]++(?:[ _.A-Z-]{1,2}[a-z]++){0,3}+|[A-Z_]{3,40}|X-[\w-]{1,40})"
_CHARACTER = rf"""(?:
    [^\s"'`\\&;,<{_UNSPACED}{_PUNCTUATION}]
  | \\(?![nr](?:[A-Z\#"\\ ]|[a-z_]+[=:]|$))   # but no escaped end of a line
  | (?!&&(?:\s|[a-z]+\s))[&;,](?!{_FIELD}=)  # nor the next command, or field of a URL
  | <(?!/)
  | (?<![(\[=,])["'`](?=[A-Za-z0-9]) )"""
_BARE = rf"""(?x)["'`]?
    ([{_UNSPACED}]{{1,24}}+{_CHARACTER}{{0,40}}+ | {_CHARACTER}{{1,{_JUDGED_CHARS}}}+)"""


class Value(NamedTuple):
    text: str  # without quotes or closing punctuation; only the beginning of a very long one
    start: int
    quote: str  # the mark before it, if it is quoted
    following: str  # the rest of its line, or the beginning of that


def value_at(text: str, position: int) -> Value | None:
    if match := regex(_QUOTED).match(text, position):
        group = match.lastindex or 0
        value, start, end = match[group], match.start(group), match.end()
        quote = text[start - 1]
    elif match := regex(_BARE).match(text, position):
        value, start, quote = trimmed(match[1]), match.start(1), ""
        end = start + len(value)
    else:
        return None
    following = text[end : end + 200].partition("\n")[0].rstrip()
    return Value(value, start, quote, following) if value.strip() else None


def end_of(value: Value, text: str) -> int:
    if value.quote or len(value.text) < _JUDGED_CHARS // 2:
        return value.start + len(value.text)
    whole = regex(f"(?x){_CHARACTER}*+").match(text, value.start)
    return value.start + len(trimmed(whole[0] if whole else value.text))
