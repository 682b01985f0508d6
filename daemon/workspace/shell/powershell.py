"""Reading the usual forms of PowerShell and cmd. Cmdlets get their full names, in lower case."""

import re
from collections.abc import Iterator

from claude_hooks.daemon.workspace.shell.model import UNKNOWN, PipedText, Word
from claude_hooks.daemon.workspace.shell.reading import ShellReading
from claude_hooks.daemon.workspace.shell.scope import ShellState
from claude_hooks.providers.lazy_regex import lazy_regex

_STRING = r"""'(?:[^']++|'')*+'?|"(?:[^"`]++|`.)*+"?"""
_TOKEN = lazy_regex(
    r"(?P<comment><\#(?:[^#]++|\#(?!>))*+(?:\#>)?|\#[^\n]*+)"
    r"""|@(?P<quote>['"])\n(?P<here>(?:[^\n]++|\n(?!(?P=quote)@))*+)(?:\n['"]@)?"""
    r"|(?P<open>[$@]?[({])|(?P<close>[)}])|(?P<end>&&|\|\||[;\n|&])"
    rf"""|(?P<word>=|(?:{_STRING}|\$\{{[^}}]*+\}}?|`.|[^\s;|&(){{}},'"`])++)""",
    re.DOTALL,
)
_ASSIGNMENT = lazy_regex(r"(?m)(^|[;{])\s*+(\$\w++)=")
_ALIASES = {
    alias: name
    for name, aliases in {
        "remove-item": "rm ri del erase rd rmdir",
        "get-childitem": "gci ls dir",
        "set-location": "cd sl chdir push-location",
        "invoke-expression": "iex",
        "invoke-webrequest": "iwr invoke-restmethod irm",
        "start-process": "start saps",
    }.items()
    for alias in aliases.split()
}


def read(reading: ShellReading, text: str, scope: ShellState, stdin: PipedText) -> PipedText:
    text = _ASSIGNMENT.sub(r"\1\2 = ", text.replace("\r\n", "\n").replace("`\n", " "))
    return _block(reading, _TOKEN.finditer(text), scope, stdin)


def _block(
    reading: ShellReading, tokens: Iterator[re.Match[str]], scope: ShellState, stdin: PipedText
) -> PipedText:
    """Reads up to the bracket that closes it."""
    words: list[Word] = []
    given = printed = stdin
    scope.assign("_", [Word.of(UNKNOWN, stdin.sources)])
    for token in tokens:
        reading.check_time()
        if token["comment"]:
            reading.script.comments.append(token[0])
        elif token["quote"]:
            words.append(Word(token["here"]))
        elif token["word"]:
            values = scope.variables.get(token[0][1:], []) if words and token[0][0] == "$" else []
            words += values or [_word(token[0], scope, starts=not words)]
        elif token["open"]:
            loops = [word.lower() for word in words] == [
                "foreach"
            ]  # its variable outlives the brackets
            inner = _block(reading, tokens, scope if loops else scope.inner(), given)
            words.append(Word.of(UNKNOWN if inner.text is None else inner.text, inner.sources))
        elif token["close"]:
            break
        elif words:
            printed, words = _run(reading, words, scope, given), []
            given = printed if token[0] == "|" else stdin
    return _run(reading, words, scope, given) if words else printed


def _word(token: str, scope: ShellState, *, starts: bool) -> Word:
    if starts and re.fullmatch(r"\$\w+", token):
        return Word(token)  # it may be assigned to
    if token.startswith("$_"):
        return scope.values("_")[0]
    if token.startswith("'"):
        return Word(token.strip("'").replace("''", "'"))
    return Word(scope.expand_roughly(re.sub(r"""["`]""", "", token)))


def _run(
    reading: ShellReading, words: list[Word], scope: ShellState, stdin: PipedText
) -> PipedText:
    first, *arguments = words
    if arguments[:1] == ["in"] and first[:1] == "$":
        scope.assign(first[1:], arguments[1:] or [Word(UNKNOWN)])
        return PipedText()
    if first.lower().startswith("[scriptblock]::create"):
        first = Word("iex")
    if first.lower().endswith("directory]::delete"):
        first, arguments = Word("rm"), [Word("-r"), *arguments]
    if arguments[:1] == ["="]:
        value = arguments[1:] or [Word()]
        is_literal = len(value) == 1
        printed = PipedText(value[0]) if is_literal else _run(reading, value, scope, stdin)
        scope.assign(first[1:], [Word.of(printed.text or UNKNOWN, printed.sources)])
        return PipedText()
    if any(word.lower().startswith(".download") for word in arguments):  # a WebClient's method
        download = Word.of(UNKNOWN, reading.run([Word("curl")], scope, stdin).sources)
        words, arguments = [download], [download]
    if first.startswith(UNKNOWN):  # an expression
        return PipedText(None, tuple(origin for word in words for origin in word.origins))
    if arguments == [UNKNOWN] and re.match(r"\w:\\", first):  # (PATH, $true)
        return PipedText(first)
    if not arguments and " " in first and not first.lower().endswith(".exe"):
        return PipedText(first)
    name = _ALIASES.get(first.lower(), first.lower())
    if "-" in name:
        arguments = [Word(word.lower()) if word[:1] == "-" else word for word in arguments]
    if name in ("remove-item", "set-location", "get-childitem"):
        arguments = [Word.of(word.replace("\\", "/"), word.origins) for word in arguments]
    return reading.run([Word(name), *arguments], scope, stdin)
