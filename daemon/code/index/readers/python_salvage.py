"""As much of a Python file as parses, when the whole does not.

It is cut into statements by indentation. Of one that does not parse, the statements inside it are
tried, and a definition keeps its name.
"""

import ast
import re
from collections.abc import Iterator

_STRING_OR_COMMENT = re.compile(
    r"""#.*|("{3}|'{3})(?:\\[\s\S]|[^\\])*?\1|(["'])(?:\\.|[^\\\n])*?\2"""
)
_DEFINITION = re.compile(r"\s*(?:(?:async\s+)?def|class)\s+\w+")
_TYPE_PARAMETERS = r"\[(?:[^][]|\[(?:[^][]|\[[^][]*\])*\])*\]"
_GENERIC = re.compile(rf"(?m)^([ \t]*(?:(?:async +)?def|class|type) +\w+) *({_TYPE_PARAMETERS})")
_ALIAS = re.compile(r"(?m)^([ \t]*)type +(?=\w+[\s\\]*=)")


def salvage(text: str) -> tuple[ast.Module, bool]:
    """The tree, and whether any of the file is missing from it."""
    text = _without_type_parameters(text)
    if (whole := _parsed([text], 0)) is not None:
        return ast.Module(whole, []), False
    source = _Source(text)
    return ast.Module(list(source.statements(0, len(source.lines))), []), True


def _without_type_parameters(text: str) -> str:
    """As Python 3.11 would have it, on the same lines."""
    text = _GENERIC.sub(lambda found: found[1] + " \\\n" * found[2].count("\n"), text)
    return _ALIAS.sub(r"\1", text)


class _Source:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        # The same lines without comments and strings, whose indentation means nothing.
        self._code = _STRING_OR_COMMENT.sub(_hollow, text).split("\n")

    def statements(self, start: int, end: int) -> Iterator[ast.stmt]:
        for first, stop in self._spans(start, end):
            if (whole := _parsed(self.lines[first:stop], first)) is not None:
                yield from whole
            elif definition := self._definition(first, stop):
                yield definition
            else:
                yield from self.statements(first + 1, stop)

    def _spans(self, start: int, end: int) -> list[tuple[int, int]]:
        """Of each statement, with its decorators and all that is indented below it."""
        spans: list[tuple[int, int]] = []
        depth, is_decorated = 0, False
        for number in range(start, end):
            if not (code := self._code[number].strip()):
                continue
            indent = _indent(self._code[number])
            if spans and (indent > depth or code[0] in ")]}"):
                spans[-1] = spans[-1][0], number + 1
                continue
            spans.append((spans.pop()[0] if is_decorated else number, number + 1))
            depth, is_decorated = indent, code[0] == "@"
        return spans

    def _definition(self, first: int, stop: int) -> ast.stmt | None:
        depth = _indent(self._code[first])
        for number in range(first, stop):
            if _indent(code := self._code[number]) == depth and (found := _DEFINITION.match(code)):
                break
        else:
            return None
        ends = (n + 1 for n in range(number, stop) if self._code[n].rstrip().endswith(":"))
        body = next(ends, stop)
        header = _parsed([*self.lines[first:body], found[0][:depth] + " pass"], first)
        if not header:
            own = "self" if re.match(r"\s*\(\s*self\b", code[found.end() :]) else ""
            header, body = _parsed([f"{found[0]}({own}): pass"], number), number + 1
        match header:
            case [ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() as node]:
                node.body, node.end_lineno = list(self.statements(body, stop)), stop
                return node
        return None


def _hollow(found: re.Match[str]) -> str:
    """A string becomes brackets, since a line that starts with a closing one continues the last."""
    return "" if found[0].startswith("#") else "(" + "\n" * found[0].count("\n") + ")"


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _parsed(lines: list[str], lines_before: int) -> list[ast.stmt] | None:
    is_indented = lines[0].startswith((" ", "\t"))
    try:
        tree = ast.parse("\n".join(["if True:", *lines] if is_indented else lines))
    except (SyntaxError, ValueError):
        return None
    match ast.increment_lineno(tree, lines_before - int(is_indented)).body:
        case [ast.If(body=statements)] if is_indented:
            return statements
        case statements:
            return statements
