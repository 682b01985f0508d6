"""What a snippet of Python, JavaScript, Ruby or Perl plainly does to the world outside it."""

import re
from collections.abc import Iterator

from claude_hooks.providers.lazy_regex import lazy_regex

_STRING = (
    r'"{3}(?:[^"\\]++|\\.|"(?!""))*+(?:"{3})?'
    r"|'{3}(?:[^'\\]++|\\.|'(?!''))*+(?:'{3})?"
    r"""|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?"""
)
_CALL = (
    r"\b(?:(?P<delete>rmtree|remove_tree|rm_rf?|rmSync|rmdirSync|rimrafSync|fs\.rm)"
    r"|(?P<shell>system|popen|Popen|execSync|exec|subprocess\.(?:run|call|check_\w+))"
    r"|(?P<sql>execute|executescript|query))(?:\s*+\(|[ ](?=['\"]))\s*+"
)
# Strings and comments are matched too, so that a call named inside one is passed over.
_TOKEN = lazy_regex(rf"{_STRING}|(?:#|//)[^\n]*+|{_CALL}", re.DOTALL)
_LITERAL = lazy_regex(rf"(?:(?:[\w.]*\.)?(?:Path|expanduser)\()?[rfb]?({_STRING})", re.DOTALL)
_LIST = lazy_regex(rf"\[(?:\s*+(?:{_STRING})\s*+,?)++", re.DOTALL)
_HOME = lazy_regex(
    r"[\w.()'\"]{0,30}?(?:home\(\)|homedir\(\)|Dir\.home|\b(?:environ|env|ENV)\W{1,2}HOME\b)"
)


def effects(code: str, home: str) -> Iterator[str | list[str]]:
    """Each as shell code or as a command's words. Only literal arguments are understood."""
    for token in _TOKEN.finditer(code):
        if not token.lastgroup:
            continue
        literal = _LITERAL.match(code, token.end())
        text = _unquoted(literal[1]) if literal else ""
        if token["delete"] and (text or _HOME.match(code, token.end())):
            yield ["rm", "-r", re.sub("^~", lambda _: home, text or "~")]
        elif token["sql"] and text and ":memory:" not in code:
            yield ["sql", "-c", text]
        elif token["shell"] and text:
            yield text
        elif token["shell"] and (words := _LIST.match(code, token.end())):
            yield list(map(_unquoted, re.findall(_STRING, words[0])))


def _unquoted(literal: str) -> str:
    quotes = 3 if literal[:3] in ('"' * 3, "'" * 3) else 1
    return re.sub(r"""\\(["'\\])""", r"\1", literal[quotes:-quotes])
