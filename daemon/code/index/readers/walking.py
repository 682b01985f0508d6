"""What the languages that are read through tree-sitter share."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar

from tree_sitter import Language, Node, Parser

from claude_hooks.daemon.code.index.facts import (
    CALL,
    FOREIGN,
    UNKNOWN,
    CodeScope,
    Expression,
    FileFacts,
    SkippedError,
)

_LITERALS = ("string", "literal", "number", "array", "hash", "regex")


def text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def line(node: Node) -> int:
    return node.start_point[0] + 1


def field(node: Node | None, *names: str) -> Node | None:
    """Down through each of the named fields."""
    for name in names:
        node = node and node.child_by_field_name(name)
    return node


def children(node: Node | None, *kinds: str) -> list[Node]:
    found = node.named_children if node else []
    return [one for one in found if one.type in kinds or (not kinds and "comment" not in one.type)]


class Walker:
    """A language has a method `on_TYPE` for each type of node that says something.

    Such a method goes on into the node's children itself, with `descend`.
    """

    names: ClassVar[frozenset[str]]  # types of nodes that are one name
    members: ClassVar[Mapping[str, tuple[str, str]]]  # with the fields of the holder and the name
    calls: ClassVar[Mapping[str, str]]  # with the field of what is called
    wrappers: ClassVar[Mapping[str, int]]  # with the place of the child for which they stand

    def __init__(self, source: bytes) -> None:
        self.facts = FileFacts.of_module(source.count(b"\n") + 1)
        self.name = ""  # of the scope that is being read
        self._handlers: dict[str, Callable[[Node], None]] = {
            name[3:]: getattr(self, name) for name in dir(self) if name.startswith("on_")
        }

    @classmethod
    def read(cls, source: bytes, grammar: object) -> FileFacts:
        source = source.removeprefix(b"\xef\xbb\xbf")
        try:
            source.decode()
            root = Parser(Language(grammar)).parse(source).root_node
            (walker := cls(source)).descend(root)
        except UnicodeDecodeError:
            raise SkippedError("encoding") from None
        except RecursionError:
            raise SkippedError("too deeply nested") from None
        # The grammars lag behind their languages, so sound files have errors too.
        if root.has_error and len(walker.facts.scopes) == 1 and not walker.facts.imports:
            raise SkippedError("syntax error")
        walker.facts.is_partial = root.has_error
        return walker.facts

    @property
    def scope(self) -> CodeScope:
        return self.facts.scopes[self.name]

    def descend(self, node: Node | None) -> None:
        stack = node.named_children[::-1] if node else []
        while stack:
            node = stack.pop()
            if node.type in self.calls:
                self.note_call(node)
            if handler := self._handlers.get(node.type):
                handler(node)
            else:
                stack += node.named_children[::-1]

    def note_call(self, node: Node) -> None:
        self.scope.calls.setdefault(self.callee(node), line(node))
        for argument in children(field(node, "arguments")):
            if argument.type in self.names or argument.type in self.members:
                self.scope.mentions.setdefault(self.expression(argument), line(argument))

    def callee(self, call: Node) -> Expression:
        return self.expression(field(call, self.calls[call.type]))

    def expression(self, node: Node | None) -> Expression:
        kind = node.type if node else ""
        if node is None or kind in self.names:
            return (text(node),) if node else UNKNOWN
        if kind in self.calls:
            return (*self.callee(node), CALL)
        if kind in self.members:
            holder, name = (field(node, one) for one in self.members[kind])
            return (*self.expression(holder), text(name)) if holder else (text(name),)
        if kind in self.wrappers and (inner := children(node)):
            return self.expression(inner[self.wrappers[kind]])
        return FOREIGN if any(word in kind for word in _LITERALS) else UNKNOWN

    def typed(self, node: Node | None) -> Expression:
        """A value of that type."""
        named = self.expression(node)
        return named if named in (UNKNOWN, FOREIGN) else (*named, CALL)

    def bind(self, name: Node | None, value: Expression) -> None:
        if name and name.type in self.names:
            self.facts.bind(self.name, text(name), value)

    def bind_member(self, owner: str, name: str, value: Expression) -> None:
        self.facts.bind_from(self.name, owner, name, value)

    @contextmanager
    def defining(self, node: Node, name: str, kind: str, owner: str = "") -> Iterator[CodeScope]:
        """`owner` is the type of a method that is written outside it."""
        outer, span = self.name, (line(node), node.end_point[0] + 1)
        is_method = kind == "function" and (owner or self.scope.kind == "class")
        full = f"{owner}.{name}" if owner else name
        self.name = self.facts.define(outer, full, "method" if is_method else kind, span)
        self.scope.is_async = b"async " in (node.text or b"")[:40].partition(b"(")[0]
        self.scope.doc = self.scope.doc or _comment_above(node)
        try:
            yield self.scope
        finally:
            self.name = outer


def _comment_above(node: Node) -> str:
    if node.parent and node.parent.type == "export_statement":
        node = node.parent
    first = None
    while (above := node.prev_named_sibling) and "comment" in above.type:
        if node.start_point[0] - above.end_point[0] > 1:
            break
        first = node = above
    lines = (one.strip("/*#! \t\r") for one in text(first)[:400].split("\n"))
    return next(filter(None, lines), "")
