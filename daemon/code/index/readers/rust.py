"""Rust. What a macro's arguments call is not seen."""

from pathlib import PurePosixPath
from typing import ClassVar

import tree_sitter_rust
from tree_sitter import Node

from claude_hooks.daemon.code.index.facts import CALL, IMPORT, UNKNOWN, Expression, FileFacts
from claude_hooks.daemon.code.index.languages import language_of
from claude_hooks.daemon.code.index.layout import Layout
from claude_hooks.daemon.code.index.readers.walking import Walker, children, field, line, text

_HOLDERS = frozenset({"Result", "Option", "Box", "Rc", "Arc"})  # stand for what they hold
_UNWRAPPING = frozenset({"unwrap", "expect", "clone", "as_ref", "as_mut"})


def read(source: bytes, path: str) -> FileFacts:
    return _Walker.read(source, tree_sitter_rust.language())


def locate(spelling: str, importer: str, layout: Layout) -> str | None:
    own = language_of(importer).module_of(importer)
    if spelling in ("self", "super"):
        return own if spelling == "self" else layout.existing(own, "..")
    if spelling == "crate":
        folders = PurePosixPath(importer).parents
        roots = (str(one / name) for one in folders for name in ("lib.rs", "main.rs"))
        return next((layout.existing(root, "..") for root in roots if root in layout.paths), None)
    for name in (spelling, spelling.replace("_", "-")):  # another crate of the workspace
        for folder in layout.ending_with(f"{name}/src", importer):
            return f"{folder}{name}/src"
    return layout.existing(own, spelling)


class _Walker(Walker):
    names = frozenset({"identifier", "type_identifier", "self", "crate", "super"})
    members: ClassVar = {
        "field_expression": ("value", "field"),
        "scoped_identifier": ("path", "name"),
        "scoped_type_identifier": ("path", "name"),
    }
    calls: ClassVar = {"call_expression": "function", "struct_expression": "name"}
    wrappers: ClassVar = {
        **dict.fromkeys(("reference_type", "reference_expression", "dynamic_type"), -1),
        **dict.fromkeys(("try_expression", "await_expression", "parenthesized_expression"), 0),
        **dict.fromkeys(("generic_type", "generic_function", "abstract_type"), 0),
    }

    _implemented = ""  # the type whose `impl` is being read
    _inline_modules = 0

    def expression(self, node: Node | None) -> Expression:
        if node and node.type == "generic_type" and text(field(node, "type")) in _HOLDERS:
            return self.expression(next(iter(children(field(node, "type_arguments"))), None))
        steps = super().expression(node)
        if steps[-1] == CALL and len(steps) > 2 and steps[-2] in _UNWRAPPING:
            return steps[:-2]
        is_path = node and node.type.startswith("scoped") and steps[0] in ("crate", "super", "self")
        return self._imported(steps) if is_path else steps

    def on_use_declaration(self, node: Node) -> None:
        self._use(field(node, "argument"), ())

    def on_mod_item(self, node: Node) -> None:
        """An inline module's items count as the file's."""
        name = text(field(node, "name"))
        if field(node, "body"):
            self.facts.bind(self.name, name, (IMPORT + "self",))
        else:
            self.facts.imports.setdefault((IMPORT + "self", name), line(node))
        self._inline_modules += 1
        self.descend(node)
        self._inline_modules -= 1

    def on_struct_item(self, node: Node) -> None:
        with self.defining(node, text(field(node, "name")), "class"):
            self.descend(node)

    on_enum_item = on_trait_item = on_struct_item

    def on_impl_item(self, node: Node) -> None:
        outer, self._implemented = self._implemented, self.expression(field(node, "type"))[-1]
        if field(node, "trait") and (own := self.facts.scopes.get(self._implemented)):
            own.bases.append(self.expression(field(node, "trait")))
        self.descend(field(node, "body"))
        self._implemented = outer

    def on_function_item(self, node: Node) -> None:
        owner, self._implemented = self._implemented, ""
        with self.defining(node, text(field(node, "name")), "function", owner) as scope:
            if scope.kind == "method":
                scope.names |= {"Self": (owner or scope.parent,), "self": ("Self", CALL)}
            scope.returns = self.typed(field(node, "return_type"))
            self.descend(node)
        self._implemented = owner

    on_function_signature_item = on_function_item

    def on_let_declaration(self, node: Node) -> None:
        typed = self.typed(field(node, "type"))
        value = self.expression(field(node, "value")) if typed == UNKNOWN else typed
        self.bind(field(node, "pattern"), value)
        self.descend(node)

    on_parameter = on_let_declaration

    def on_field_declaration(self, node: Node) -> None:
        self.facts.bind(self.name, text(field(node, "name")), self.typed(field(node, "type")))

    def _use(self, node: Node | None, prefix: Expression) -> None:
        if node is None:
            return
        if node.type in ("scoped_use_list", "use_list"):
            path = (*prefix, *_steps(field(node, "path")))
            for one in children(field(node, "list") or node):
                self._use(one, path)
            return
        steps = (*prefix, *_steps(field(node, "path") if field(node, "alias") else node))
        name = text(field(node, "alias"))
        if steps[-1] in ("*", "self"):
            if not name and steps[-1] == "self":
                name = "".join(steps[-2:-1])
            steps = steps[:-1]
        else:
            name = name or steps[-1]
        if steps:
            self.facts.bind_import(self.name, name, self._imported(steps), line(node))

    def _imported(self, steps: Expression) -> Expression:
        first = "self" if steps[0] == "super" and self._inline_modules else steps[0]
        return IMPORT + first, *steps[1:]


def _steps(path: Node | None) -> Expression:
    return tuple(filter(None, map(str.strip, text(path).split("::"))))
