"""Java. A package is found by its folders, and overloads are one symbol."""

from typing import ClassVar

import tree_sitter_java
from tree_sitter import Node

from claude_hooks.daemon.code.index.facts import (
    CALL,
    IMPORT,
    SUPER,
    UNKNOWN,
    Expression,
    FileFacts,
    instance_of,
)
from claude_hooks.daemon.code.index.layout import Layout
from claude_hooks.daemon.code.index.readers.walking import Walker, children, field, line, text


def read(source: bytes, path: str) -> FileFacts:
    return _Walker.read(source, tree_sitter_java.language())


def locate(spelling: str, importer: str, layout: Layout) -> str | None:
    """A class's name follows the package's, since main and test folders share packages."""
    package, _, name = spelling.replace(".", "/").partition(" ")
    modules = [folder + package for folder in layout.ending_with(package, importer)]
    modules.sort(key=lambda one: (f"{one}/{name}.java" not in layout.paths, "/test/" in one))
    return next(iter(modules), None)


class _Walker(Walker):
    names = frozenset({"identifier", "type_identifier", "this", "super"})
    members: ClassVar = {"field_access": ("object", "field")}
    calls: ClassVar = {"method_invocation": "name", "object_creation_expression": "type"}
    wrappers: ClassVar = {"generic_type": 0, "parenthesized_expression": 0, "superclass": 0}

    def callee(self, call: Node) -> Expression:
        holder = field(call, "object")
        return (*(self.expression(holder) if holder else ()), *super().callee(call))

    def expression(self, node: Node | None) -> Expression:
        if node and node.type == "scoped_type_identifier":
            return tuple(text(node).split("."))
        if node and node.type == "cast_expression":
            return self.typed(field(node, "type"))
        return super().expression(node)

    def on_package_declaration(self, node: Node) -> None:
        self.scope.bases.append((IMPORT + text(children(node)[-1]),))

    def on_import_declaration(self, node: Node) -> None:
        steps = text(children(node)[0]).split(".")
        split = next((at for at, step in enumerate(steps) if step[:1].isupper()), len(steps))
        package = " ".join([".".join(steps[:split]), *steps[split : split + 1]])
        name = "" if children(node, "asterisk") else steps[-1]
        self.facts.bind_import("", name, (IMPORT + package, *steps[split:]), line(node))

    def on_class_declaration(self, node: Node) -> None:
        lists = children(node, "super_interfaces", "extends_interfaces")
        bases = children(node, "superclass")
        bases += [one for clause in lists for types in children(clause) for one in children(types)]
        with self.defining(node, text(field(node, "name")), "class") as scope:
            scope.bases += map(self.expression, bases)
            self.descend(node)

    on_interface_declaration = on_enum_declaration = on_record_declaration = on_class_declaration

    def on_method_declaration(self, node: Node) -> None:
        is_constructor = node.type == "constructor_declaration"
        name = "<init>" if is_constructor else text(field(node, "name"))
        with self.defining(node, name, "function") as scope:
            if scope.kind == "method":
                scope.names |= {"this": instance_of(scope.parent), "super": (SUPER + scope.parent,)}
            scope.returns = self.typed(field(node, "type"))
            self.descend(node)

    on_constructor_declaration = on_method_declaration

    def on_formal_parameter(self, node: Node) -> None:
        self.bind(field(node, "name"), self.typed(field(node, "type")))
        self.descend(node)

    on_enhanced_for_statement = on_resource = on_formal_parameter

    def on_field_declaration(self, node: Node) -> None:
        typed = self.typed(field(node, "type"))
        for one in node.children_by_field_name("declarator"):
            inferred = typed in (UNKNOWN, ("var", CALL))
            name = field(one, "name")
            self.bind(name, self.expression(field(one, "value")) if inferred else typed)
        self.descend(node)

    on_local_variable_declaration = on_field_declaration

    def on_method_reference(self, node: Node) -> None:
        holder, *name = children(node)
        self.scope.mentions.setdefault((*self.expression(holder), *map(text, name)), line(node))
