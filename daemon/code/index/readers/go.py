"""Go."""

import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import ClassVar

import tree_sitter_go
from tree_sitter import Node

from claude_hooks.daemon.code.index.facts import IMPORT, UNKNOWN, FileFacts
from claude_hooks.daemon.code.index.layout import Layout
from claude_hooks.daemon.code.index.readers.walking import Walker, children, field, line, text


def read(source: bytes, path: str) -> FileFacts:
    return _Walker.read(source, tree_sitter_go.language())


def locate(spelling: str, importer: str, layout: Layout) -> str | None:
    for folder in PurePosixPath(importer).parents:
        with suppress(OSError):
            manifest = (layout.root / folder / "go.mod").read_text("utf-8", "replace")
            named = re.search(r'^\W?module\s+"?([^\s"]+)', manifest, re.MULTILINE)
            if named and f"{spelling}/".startswith(f"{named[1]}/"):
                return layout.existing(str(folder), spelling[len(named[1]) + 1 :])
    return None


class _Walker(Walker):
    names = frozenset({"identifier", "type_identifier", "package_identifier", "field_identifier"})
    members: ClassVar = {
        "selector_expression": ("operand", "field"),
        "qualified_type": ("package", "name"),
    }
    calls: ClassVar = {"call_expression": "function", "composite_literal": "type"}
    wrappers: ClassVar = dict.fromkeys(
        ("pointer_type", "unary_expression", "parenthesized_expression", "generic_type"), 0
    )

    def on_import_spec(self, node: Node) -> None:
        path = text(field(node, "path"))[1:-1]
        name = text(field(node, "name")) or re.sub(r"/v\d+$", "", path).rpartition("/")[2]
        self.facts.bind_import("", name.strip("."), (IMPORT + path,), line(node))

    def on_function_declaration(self, node: Node) -> None:
        receivers = children(field(node, "receiver"))
        owner = self.expression(field(receivers[0], "type"))[-1] if receivers else ""
        with self.defining(node, text(field(node, "name")), "function", owner) as scope:
            result = field(node, "result")
            if result and result.type == "parameter_list":
                result = field(next(iter(children(result)), None), "type")
            scope.returns = self.typed(result)
            self.descend(node)

    on_method_declaration = on_method_elem = on_function_declaration

    def on_type_spec(self, node: Node) -> None:
        with self.defining(node, text(field(node, "name")), "class"):
            self.descend(node)

    def on_field_declaration(self, node: Node) -> None:
        if field(node, "name"):
            self.on_parameter_declaration(node)
        else:
            self.scope.bases.append(self.expression(field(node, "type")))

    def on_parameter_declaration(self, node: Node) -> None:
        value = self.typed(field(node, "type"))
        for name in node.children_by_field_name("name"):
            self.bind(name, value)

    def on_var_spec(self, node: Node) -> None:
        self.on_parameter_declaration(node)
        self._assign(node, node.children_by_field_name("name"), field(node, "value"))

    def on_short_var_declaration(self, node: Node) -> None:
        self._assign(node, children(field(node, "left")), field(node, "right"))

    def on_range_clause(self, node: Node) -> None:
        self._assign(node, children(field(node, "left")), None)

    def _assign(self, node: Node, names: list[Node], values: Node | None) -> None:
        known = list(map(self.expression, children(values)))
        for place, name in enumerate(names):
            self.bind(name, known[place] if place < len(known) else UNKNOWN)
        self.descend(node)
