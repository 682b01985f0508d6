"""Ruby. All files share one namespace."""

from typing import ClassVar

import tree_sitter_ruby
from tree_sitter import Node

from claude_hooks.daemon.code.index.facts import CALL, UNKNOWN, Expression, FileFacts, instance_of
from claude_hooks.daemon.code.index.layout import Layout
from claude_hooks.daemon.code.index.readers.walking import Walker, children, field, line, text

_BODIES = ("body_statement", "then", "else", "block_body", "program", "binary", "argument_list")


def read(source: bytes, path: str) -> FileFacts:
    return _Walker.read(source, tree_sitter_ruby.language())


def locate(spelling: str, importer: str, layout: Layout) -> str | None:
    """`require` binds no names, so it is not followed."""
    return None


class _Walker(Walker):
    names = frozenset({"identifier", "constant", "self"})
    members: ClassVar = {"scope_resolution": ("scope", "name")}
    calls: ClassVar = {"call": "method"}
    wrappers: ClassVar = {"parenthesized_statements": -1, "superclass": 0}

    def callee(self, call: Node) -> Expression:
        receiver, name = field(call, "receiver"), text(field(call, "method"))
        holder = self.expression(receiver) if receiver else ()
        return holder if holder and name == "new" else (*holder, name or "call")

    def expression(self, node: Node | None) -> Expression:
        if node and node.type == "instance_variable":
            return "self", text(node)
        return super().expression(node)

    def note_call(self, node: Node) -> None:
        called = self.callee(node)
        if called in (("include",), ("extend",), ("prepend",)) and self.scope.kind == "class":
            self.scope.bases += map(self.expression, children(field(node, "arguments")))
        else:
            self.scope.calls.setdefault(called, line(node))

    def on_class(self, node: Node) -> None:
        name = ".".join(self.expression(field(node, "name")))
        with self.defining(node, name, "class") as scope:
            scope.bases += map(self.expression, children(node, "superclass"))
            self.descend(field(node, "body"))

    on_module = on_class

    def on_method(self, node: Node) -> None:
        with self.defining(node, text(field(node, "name")), "function") as scope:
            if scope.kind == "method":
                scope.names["self"] = instance_of(scope.parent)
            self.descend(node)
            last = children(field(node, "body"))[-1:]
            if last and (value := self.expression(last[0]))[-1] == CALL:
                scope.returns = value

    on_singleton_method = on_method

    def on_method_parameters(self, node: Node) -> None:
        for one in children(node):
            self.bind(field(one, "name") or one, UNKNOWN)

    on_block_parameters = on_lambda_parameters = on_method_parameters

    def on_assignment(self, node: Node) -> None:
        target, value = field(node, "left"), self.expression(field(node, "right"))
        if target and target.type == "instance_variable" and self.scope.kind == "method":
            self.bind_member(self.scope.parent, text(target), value)
        self.bind(target, value)
        self.descend(node)

    on_operator_assignment = on_assignment

    def on_identifier(self, node: Node) -> None:
        """A bare word that is no variable is a call."""
        parent = node.parent
        is_value = parent and (
            parent.type in _BODIES or node in (field(parent, "receiver"), field(parent, "right"))
        )
        if is_value and text(node) not in self.scope.names:
            self.scope.calls.setdefault((text(node),), line(node))
