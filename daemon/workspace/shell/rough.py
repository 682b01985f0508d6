"""The conservative reading of text that does not parse: anything in it might be a command."""

import re
from collections.abc import Iterable, Iterator

from claude_hooks.daemon.workspace.shell.model import PipedText, TooLargeError, Word
from claude_hooks.daemon.workspace.shell.reading import ShellReading
from claude_hooks.daemon.workspace.shell.scope import MAX_DEPTH, ShellState
from claude_hooks.providers.lazy_regex import lazy_regex

_SEGMENT = lazy_regex(r"(?<!\|)(\|?)(?!\|)((?:[^;&|\n()`]|(?<=>)&)++)")
_DEEP = lazy_regex(rf"(?:\([^()]*+){{{MAX_DEPTH + 1}}}")
_WORD = lazy_regex(r""">++|(?:"[^"]*+"?|'[^']*+'?|[^\s"'>]++)++""")
_QUOTED = lazy_regex(r"""["']([^\s"']++\s[^"']*+)""")
_KEYWORDS = lazy_regex(r"(?:(?:if|then|elif|else|do|while|until|[!{]|\w++=\S*+)\s++)*+")


def read(reading: ShellReading, text: str, scope: ShellState, stdin: PipedText) -> PipedText:
    printed = stdin
    text = text.replace("\\\n", " ").replace("||", ";")
    if _DEEP.search(text):
        raise TooLargeError(f"it is nested more than {MAX_DEPTH} deep")
    segments = (found.groups() for found in _in_time(reading, _SEGMENT.finditer(text)))
    for piped, segment in dict.fromkeys(segments):
        printed = _run(reading, segment, scope, printed if piped else stdin)
        for quoted in _QUOTED.findall(segment):
            _run(reading, quoted, scope, stdin)
    return printed


def _run(reading: ShellReading, segment: str, scope: ShellState, stdin: PipedText) -> PipedText:
    words: list[Word] = []
    outputs: list[Word] = []
    target = words
    for found in _in_time(reading, _WORD.finditer(_KEYWORDS.sub("", segment.strip(), count=1))):
        if (word := found[0])[0] != ">":
            target.append(Word(scope.expand_roughly(re.sub("[\"']", "", word).lstrip("\\"))))
        target = outputs if word[0] == ">" else words
    return reading.run(words, scope, stdin, outputs)


def _in_time(reading: ShellReading, matches: Iterable[re.Match[str]]) -> Iterator[re.Match[str]]:
    for found in matches:
        reading.check_time()
        yield found
