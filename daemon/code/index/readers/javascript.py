"""JavaScript and TypeScript."""

from typing import ClassVar

import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Node

from claude_hooks.daemon.code.index.facts import (
    IMPORT,
    SUPER,
    UNKNOWN,
    Expression,
    FileFacts,
    instance_of,
)
from claude_hooks.daemon.code.index.languages import language_of
from claude_hooks.daemon.code.index.layout import Layout
from claude_hooks.daemon.code.index.readers.walking import Walker, children, field, line, text
from claude_hooks.providers.lazy_regex import lazy_regex

_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_SUFFIX = lazy_regex(r"(?:/index)?(?:\.[cm]?[jt]sx?)?$")


def read(source: bytes, path: str) -> FileFacts:
    if language_of(path).name == "javascript":
        return _Walker.read(source, tree_sitter_javascript.language())
    if path.lower().endswith(".tsx"):
        return _Walker.read(source, tree_sitter_typescript.language_tsx())
    return _Walker.read(source, tree_sitter_typescript.language_typescript())


def locate(spelling: str, importer: str, layout: Layout) -> str | None:
    """Of a bundler's aliases, only the usual `@/`, `~/` and `src/` are known."""
    spelling = _SUFFIX.sub("", spelling, count=1)
    if spelling.startswith("."):
        return layout.existing(importer, "..", spelling)
    if spelling.startswith(("@/", "~/", "src/")):
        tail = spelling.removeprefix("@/").removeprefix("~/")
        return next((folder + tail for folder in layout.ending_with(tail, importer)), None)
    return None


class _Walker(Walker):
    names = frozenset({"identifier", "type_identifier", "this", "super"})
    members: ClassVar = {
        "member_expression": ("object", "property"),
        "nested_type_identifier": ("module", "name"),
    }
    calls: ClassVar = {
        "call_expression": "function",
        "new_expression": "constructor",
        "jsx_opening_element": "name",
        "jsx_self_closing_element": "name",
    }
    wrappers: ClassVar = dict.fromkeys(
        (
            *("parenthesized_expression", "await_expression", "non_null_expression"),
            *("as_expression", "type_annotation", "generic_type", "union_type"),
        ),
        0,
    )

    def callee(self, call: Node) -> Expression:
        called = super().callee(call)
        is_html = call.type.startswith("jsx") and called[0].islower()
        return UNKNOWN if is_html else called

    def expression(self, node: Node | None) -> Expression:
        if node and node.type == "call_expression" and text(field(node, "function")) == "require":
            source = _source(next(iter(children(field(node, "arguments"), "string")), None))
            self.facts.imports.setdefault(source, line(node))
            return source
        if node and node.type == "generic_type" and text(field(node, "name")) == "Promise":
            return self.expression(next(iter(children(field(node, "type_arguments"))), None))
        return super().expression(node)

    def on_function_declaration(self, node: Node) -> None:
        self._function(node, text(field(node, "name")))

    on_generator_function_declaration = on_function_declaration
    on_method_signature = on_abstract_method_signature = on_function_declaration
    on_method_definition = on_function_declaration

    def on_arrow_function(self, node: Node) -> None:
        """One without a name is part of what it lies in."""
        self._parameters(node)
        self.descend(node)

    on_function_expression = on_arrow_function

    def on_class_declaration(self, node: Node) -> None:
        heritage = children(node, "class_heritage", "extends_type_clause")
        bases = [one for clause in heritage for one in children(clause)]
        bases = [one for b in bases for one in (children(b) if "clause" in b.type else [b])]
        with self.defining(node, text(field(node, "name")), "class") as scope:
            scope.bases += [self.expression(one) for one in bases if "arguments" not in one.type]
            self.descend(field(node, "body"))

    on_abstract_class_declaration = on_interface_declaration = on_class_declaration

    def on_variable_declarator(self, node: Node) -> None:
        name, value = field(node, "name") or field(node, "property"), field(node, "value")
        if name and name.type == "object_pattern":
            holder = self.expression(value)
            for one in children(name):
                key, alias = field(one, "key") or one, field(one, "value") or one
                self.facts.bind(self.name, text(alias), (*holder, text(key)))
        elif value and value.type in _FUNCTIONS:
            return self._function(value, text(name))
        elif value and value.type == "object" and children(value, "method_definition"):
            with self.defining(node, text(name), "class"):
                return self.descend(value)
        else:
            typed = self.typed(field(node, "type"))
            self.facts.bind(
                self.name, text(name), self.expression(value) if typed == UNKNOWN else typed
            )
        return self.descend(node)

    on_public_field_definition = on_field_definition = on_variable_declarator

    def on_assignment_expression(self, node: Node) -> None:
        target, value = self.expression(field(node, "left")), field(node, "right")
        exported = target[target[:1] == ("module",) :]
        if value and exported[:1] == ("exports",) and len(exported) <= 2 and not self.name:
            name = exported[1] if exported[1:] else "default"
            if value.type in _FUNCTIONS:
                return self._function(value, name)
            self.facts.bind("", name, self.expression(value))
            for pair in children(value, "pair"):
                self.facts.bind("", text(field(pair, "key")), self.expression(field(pair, "value")))
        elif target[0] == "this" and len(target) == 2 and self.scope.kind == "method":
            self.bind_member(self.scope.parent, target[1], self.expression(value))
        return self.descend(node)

    def on_return_statement(self, node: Node) -> None:
        if self.scope.returns == UNKNOWN:
            self.scope.returns = self.expression(next(iter(children(node)), None))
        self.descend(node)

    def on_import_statement(self, node: Node) -> None:
        source = _source(field(node, "source"))
        self.facts.imports.setdefault(source, line(node))
        for one in (one for clause in children(node, "import_clause") for one in children(clause)):
            if one.type == "identifier":
                self.facts.bind("", text(one), (*source, "default"))
            elif one.type == "namespace_import":
                self.bind(children(one)[0], source)
            self._specifiers(one, source)

    def on_export_statement(self, node: Node) -> None:
        source = _source(field(node, "source")) if field(node, "source") else ()
        clauses = children(node, "export_clause", "namespace_export")
        if source:
            self.facts.imports.setdefault(source, line(node))
            if not clauses:
                self.facts.scopes[""].bases.append(source)
        for clause in clauses:
            self._specifiers(clause, source)
            for name in children(clause, "identifier"):
                self.bind(name, source)
        value = field(node, "value")
        if value and value.type in _FUNCTIONS:
            return self._function(value, "default")
        if any(one.type == "default" for one in node.children):
            self.facts.bind(
                "", "default", self.expression(value or field(node, "declaration", "name"))
            )
        return self.descend(node)

    def _specifiers(self, clause: Node, source: Expression) -> None:
        for one in children(clause, "import_specifier", "export_specifier"):
            name = text(field(one, "name"))
            if source or field(one, "alias"):
                self.facts.bind("", text(field(one, "alias")) or name, (*source, name))

    def _function(self, node: Node, name: str) -> None:
        with self.defining(node, name, "function") as scope:
            if scope.kind == "method":
                scope.names |= {"this": instance_of(scope.parent), "super": (SUPER + scope.parent,)}
            scope.returns = self.typed(field(node, "return_type"))
            self._parameters(node)
            self.descend(node)

    def _parameters(self, node: Node) -> None:
        self.bind(field(node, "parameter"), UNKNOWN)
        for one in children(field(node, "parameters")):
            name = field(one, "pattern") or field(one, "left") or one
            self.bind(name, typed := self.typed(field(one, "type")))
            for part in children(name, "shorthand_property_identifier_pattern"):
                self.facts.bind(self.name, text(part), UNKNOWN)
            if any(part.type in ("accessibility_modifier", "readonly") for part in one.children):
                self.bind_member(self.scope.parent, text(name), typed)


def _source(string: Node | None) -> Expression:
    return (IMPORT + text(string)[1:-1],)
