"""Turning Bash's syntax for a word into the words that a program would get."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import islice, product

from tree_sitter import Node

from claude_hooks.daemon.workspace.shell.model import LONGEST_TEXT, UNKNOWN, PipedText, Word
from claude_hooks.daemon.workspace.shell.scope import MOST_ALTERNATIVES, ShellState
from claude_hooks.providers.lazy_regex import lazy_regex

_ESCAPE = lazy_regex(r"\\(?:\n|(.))")
_ESCAPE_IN_QUOTES = lazy_regex(r'\\(?:\n|([$`"\\]))')
_BRACES = lazy_regex(r"\{([^{},]*+(?:,[^{},]*+)++)\}")
_BACKTICKS = lazy_regex(r"\\.|`([^`]*+)`")
_PLAIN = ("word", "number")
_SPLIT = ("simple_expansion", "expansion", "command_substitution")


class Expander:
    """A word has several values where it holds a loop's variable, an array or braces."""

    def __init__(
        self,
        source: bytes,
        substitute: Callable[[Node, ShellState], PipedText],
        check: Callable[[], None],
    ) -> None:
        self._source, self._substitute, self._check_time = source, substitute, check

    def text(self, node: Node) -> str:
        return self._between(node.start_byte, node.end_byte)

    def of(self, node: Node, scope: ShellState) -> list[Word]:
        """As an argument."""
        node = node.children[0] if node.type == "command_name" else node
        values = self.value(node, scope)
        if node.type in _SPLIT:
            return [Word.of(part, word.origins) for word in values for part in word.split()]
        if node.type == "concatenation" and any(self.text(one) == "{" for one in node.children):
            return [Word.of(one, word.origins) for word in values for one in _braced(word)]
        return values

    def value(self, node: Node, scope: ShellState) -> list[Word]:
        """As the value of a variable."""
        self._check_time()
        values, start = self._part(node, scope), self._source[node.start_byte : node.end_byte][:2]
        if start in (b"~", b"~/"):
            return [Word.of(scope.home + word[1:], word.origins) for word in values]
        return [Word(f"/home/{word[1:]}") for word in values] if start[:1] == b"~" else values

    def heredoc(self, node: Node, scope: ShellState) -> Word:
        body, expands = self._body(node)
        if body and expands:
            return self._interpolated(body, body.start_byte, body.end_byte, scope)[0]
        return Word(self.text(body) if body else "")

    def backticks(self, heredoc: Node) -> list[str]:
        """Bash runs these unless the marker is quoted, but the grammar takes them for text."""
        body, expands = self._body(heredoc)
        return list(filter(None, _BACKTICKS.findall(self.text(body)))) if body and expands else []

    def _body(self, heredoc: Node) -> tuple[Node | None, bool]:
        parts = {child.type: child for child in heredoc.children}
        marker = self.text(parts["heredoc_start"]) if "heredoc_start" in parts else ""
        return parts.get("heredoc_body"), not any(quote in marker for quote in "'\"\\")

    def _part(self, node: Node, scope: ShellState) -> list[Word]:
        kind, text = node.type, self.text(node)
        if kind in _PLAIN or not node.is_named:
            return [Word(_ESCAPE.sub(r"\1", text) if "\\" in text else text)]
        match kind:
            case "raw_string":
                return [Word(text[1:-1])]
            case "ansi_c_string":
                data = text[2:-1].encode("latin-1", "backslashreplace")
                valid = re.sub(rb"\\(?![ntxu0-7'\\])", b"", data)
                return [Word(codecs.decode(valid, "unicode_escape", "replace"))]
            case "string":
                return self._interpolated(node, node.start_byte + 1, node.end_byte - 1, scope)
            case "concatenation" | "translated_string":
                return _joined([self._part(child, scope) for child in node.children])
            case "array":
                return [w for child in node.named_children for w in self.of(child, scope)] or [
                    Word()
                ]
            case "simple_expansion":
                return scope.values(text.strip()[1:])
            case "expansion":
                return self._parameter(node, scope)
        printed = self._substitute(node, scope)
        known = kind == "command_substitution" and printed.text is not None
        return [Word.of((printed.text or "").rstrip("\n") if known else UNKNOWN, printed.sources)]

    def _parameter(self, node: Node, scope: ShellState) -> list[Word]:
        """`${NAME}`, with a default, a demand that it be set, or all of an array."""
        found = re.match(r"\$\{(\w+|@)(?:\[[@*]\])?(\}|:?[-=?]|%/\})", self.text(node).lstrip())
        values = scope.values(found[1]) if found else [Word(UNKNOWN)]
        if found and found[2][-1] in "-=" and values == [UNKNOWN] and len(node.children) == 5:
            scope.descend()
            values = self.value(node.children[3], scope)
            scope.depth -= 1
        elif len(node.children) > 3:
            self._substitute(node, scope)
        return values

    def _interpolated(self, node: Node, start: int, end: int, scope: ShellState) -> list[Word]:
        parts = []
        for child in node.named_children:
            if not child.type.endswith("_content"):
                self._check_time()
                text = self.text(child)  # the grammar counts the space before it in
                parts.append(
                    self._literal(start, child.start_byte + len(text) - len(text.lstrip()))
                )
                parts.append(self._part(child, scope))
                start = child.end_byte
        return _joined([*parts, self._literal(start, end)])

    def _literal(self, start: int, end: int) -> list[Word]:
        return [Word(_ESCAPE_IN_QUOTES.sub(r"\1", self._between(start, end)))]

    def _between(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")


def _joined(parts: list[list[Word]]) -> list[Word]:
    copies = MOST_ALTERNATIVES if any(len(part) > 1 for part in parts) else 1
    if copies * sum(max(map(len, part)) for part in parts) > LONGEST_TEXT:
        return [Word(UNKNOWN)]
    return [
        Word.of("".join(choice), (origin for part in choice for origin in part.origins))
        for choice in islice(product(*parts), MOST_ALTERNATIVES)
    ]


def _braced(word: str) -> Iterator[str]:
    pieces = _BRACES.split(word)
    choices = [piece.split(",") if at % 2 else [piece] for at, piece in enumerate(pieces)]
    return map("".join, islice(product(*choices), MOST_ALTERNATIVES))
