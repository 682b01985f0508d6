"""Python, through `ast`."""

import ast
import sys
import warnings
from collections.abc import Callable
from importlib.util import decode_source
from typing import Any

from claude_hooks.daemon.code.index.facts import (
    CALL,
    DEFINITION,
    FOREIGN,
    IMPORT,
    SUPER,
    UNKNOWN,
    WITHIN,
    Expression,
    FileFacts,
    SkippedError,
    instance_of,
)
from claude_hooks.daemon.code.index.layout import Layout
from claude_hooks.daemon.code.index.readers.python_salvage import salvage

_LITERALS = frozenset(
    {ast.List, ast.Dict, ast.Set, ast.Tuple, ast.JoinedStr, ast.ListComp, ast.DictComp, ast.SetComp}
)
_TRANSPARENT = frozenset({"Optional", "Union", "Annotated", "Final", "ClassVar", "Required"})
_LEAVES = frozenset({ast.Name, ast.Constant, ast.Pass, str, type(None)})
_NO_NODES = frozenset(
    {"ctx", "op", "ops", "attr", "id", "arg", "type_comment", "conversion", "is_async", "simple"}
)
_CHILDREN = {
    kind: tuple(name for name in reversed(kind._fields) if name not in _NO_NODES)
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}


def read(source: bytes, path: str) -> FileFacts:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree, is_partial = _parse(source)
        facts = FileFacts.of_module(source.count(b"\n") + 1, _doc(tree))
        _Reading(facts, "", "").walk(tree.body)
    except (SyntaxError, ValueError, LookupError):
        raise SkippedError("encoding") from None
    except (RecursionError, MemoryError):
        raise SkippedError("too deeply nested") from None
    if is_partial and len(facts.scopes) == 1 and not facts.imports:
        raise SkippedError("syntax error")
    facts.is_partial = is_partial
    return facts


def _parse(source: bytes) -> tuple[ast.Module, bool]:
    try:
        return ast.parse(source), False
    except SyntaxError:  # a half-written edit, or a newer Python's syntax
        return salvage(decode_source(source))


def locate(spelling: str, importer: str, layout: Layout) -> str | None:
    name = spelling.lstrip(".")
    tail = name.replace(".", "/")
    if level := len(spelling) - len(name):
        return layout.existing(importer, *[".."] * level, tail)
    top, _, rest = tail.partition("/")
    is_standard = top in sys.stdlib_module_names
    for folder in layout.ending_with(tail, importer):
        reachable = importer.startswith(folder) or not is_standard
        is_real = layout.files[folder + tail] or not is_standard  # a bare folder shadows nothing
        if reachable and is_real and f"{folder}__init__.py" not in layout.paths:
            return folder + tail
    if "__init__.py" in layout.paths and not is_standard:  # the project's root is a package
        is_named = top == layout.root.name.replace("-", "_")
        return layout.existing(rest) if rest or is_named else None
    return None


class _Reading:
    """Of one scope. `owner` is the class of the method that it is, or lies in."""

    def __init__(self, facts: FileFacts, name: str, owner: str) -> None:
        self.facts, self.name, self.owner = facts, name, owner
        self.scope = facts.scopes[name]

    def walk(self, nodes: list[Any]) -> None:
        """Without recursion or a visitor, either of which would double a build's time."""
        stack, handlers, calls = nodes[::-1], _HANDLERS, self.scope.calls
        while stack:
            node = stack.pop()
            kind = type(node)
            if kind in _LEAVES:
                continue
            if kind is ast.Call:
                calls.setdefault(self.expression(node.func), node.func.end_lineno)
                for argument in (*node.args, *[keyword.value for keyword in node.keywords]):
                    if type(argument) is ast.Name or type(argument) is ast.Attribute:
                        self.scope.mentions.setdefault(self.expression(argument), argument.lineno)
            elif kind in handlers and handlers[kind](self, node):
                continue
            for field in _CHILDREN.get(kind, ()):
                child = getattr(node, field)
                if type(child) is list:
                    stack += child[::-1]
                else:
                    stack.append(child)

    def expression(self, node: Any) -> Expression:
        kind = type(node)
        if kind is ast.Name:
            return (node.id,)
        if kind is ast.Attribute:
            return (*self.expression(node.value), node.attr)
        if kind is ast.Call:
            called = self.expression(node.func)
            if called[-1] == "cast" and node.args:
                return self.typed(node.args[0])
            return (SUPER + self.owner,) if called == ("super",) and self.owner else (*called, CALL)
        if kind is ast.Await:
            return self.expression(node.value)
        if kind is ast.BoolOp or kind is ast.IfExp:
            choices = node.values[::-1] if kind is ast.BoolOp else (node.body, node.orelse)
            return next((one for one in map(self.expression, choices) if one != UNKNOWN), UNKNOWN)
        is_literal = kind in _LITERALS or (kind is ast.Constant and node.value is not None)
        return FOREIGN if is_literal else UNKNOWN

    def typed(self, node: Any) -> Expression:
        """A value of the type that an annotation names; of a union, its first member."""
        kind = type(node)
        if kind is ast.Constant and isinstance(node.value, str):
            try:
                return self.typed(ast.parse(node.value, mode="eval").body)
            except (SyntaxError, ValueError):
                return UNKNOWN
        if kind is ast.BinOp:
            return left if (left := self.typed(node.left)) != UNKNOWN else self.typed(node.right)
        if kind is ast.Subscript:
            first = node.slice.elts[:1] if type(node.slice) is ast.Tuple else [node.slice]
            name = self.expression(node.value)[-1]
            if name in ("type", "Type") and first:
                return self.typed(first[0])[:-1] or UNKNOWN
            return self.typed(first[0] if name in _TRANSPARENT and first else node.value)
        named = self.expression(node)
        if named[-1] == "Self" and self.owner:
            return instance_of(self.owner)
        return UNKNOWN if named[-1] in ("?", "Any", "object") else (*named, CALL)

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
        is_method = self.scope.kind == "class"
        inner = self._define(node, "method" if is_method else "function")
        inner.owner = self.name if is_method else self.owner
        inner.scope.is_async = type(node) is ast.AsyncFunctionDef
        marks = {self.expression(one)[-1] for one in node.decorator_list}
        if node.returns and (returned := inner.typed(node.returns)) != UNKNOWN:
            inner.scope.returns = (WITHIN + self.name, *returned)
        if marks & {"property", "cached_property", "setter", "deleter"}:
            self.scope.names[node.name] = (DEFINITION + inner.name, CALL)
        given = node.args
        for one in (*given.posonlyargs, *given.args, *given.kwonlyargs):
            typed = inner.typed(one.annotation) if one.annotation else UNKNOWN
            self.facts.bind_from(self.name, inner.name, one.arg, typed)
        for rest in filter(None, (given.vararg, given.kwarg)):
            inner.scope.names[rest.arg] = FOREIGN
        if is_method and "staticmethod" not in marks:
            for first in [*given.posonlyargs, *given.args][:1]:
                own = instance_of(self.name)
                is_class = "classmethod" in marks or node.name == "__new__"
                inner.scope.names[first.arg] = own[:1] if is_class else own
        self.walk([*given.defaults, *given.kw_defaults])
        inner.walk(node.body)
        return True

    def class_(self, node: ast.ClassDef) -> bool:
        inner = self._define(node, "class")
        inner.owner = inner.name
        for base in node.bases:
            named = self.expression(base.value if type(base) is ast.Subscript else base)
            inner.scope.bases.append(named)
        self.walk([*node.bases, *node.keywords])
        inner.walk(node.body)
        return True

    def import_(self, node: ast.Import) -> bool:
        for alias in node.names:
            self.facts.imports.setdefault((IMPORT + alias.name,), node.lineno)
            top = alias.name if alias.asname else alias.name.partition(".")[0]
            self.facts.bind(self.name, alias.asname or top, (IMPORT + top,))
        return True

    def import_from(self, node: ast.ImportFrom) -> bool:
        module = IMPORT + "." * node.level + (node.module or "")
        for alias in node.names:
            name = "" if alias.name == "*" else alias.asname or alias.name
            source = (module, alias.name) if name else (module,)
            self.facts.bind_import(self.name, name, source, node.lineno)
        return True

    def assign(self, node: ast.Assign) -> None:
        for target in node.targets:
            self._bind(target, self.expression(node.value))

    def annotated(self, node: ast.AnnAssign) -> None:
        typed = self.typed(node.annotation)
        self._bind(node.target, self.expression(node.value) if typed == UNKNOWN else typed)

    def named(self, node: ast.NamedExpr) -> None:
        self._bind(node.target, self.expression(node.value))

    def with_item(self, node: ast.withitem) -> None:
        self._bind(node.optional_vars, (*self.expression(node.context_expr), "__enter__", CALL))

    def loop(self, node: ast.For | ast.comprehension) -> None:
        self._bind(node.target, UNKNOWN)

    def lambda_(self, node: ast.Lambda) -> None:
        for one in node.args.args:
            self.facts.bind(self.name, one.arg, UNKNOWN)

    def except_(self, node: ast.ExceptHandler) -> None:
        if node.name:
            self.facts.bind(self.name, node.name, self.typed(node.type))

    def return_(self, node: ast.Return) -> None:
        if self.scope.returns == UNKNOWN and (value := self.expression(node.value)) != UNKNOWN:
            self.scope.returns = value

    def _define(self, node: Any, kind: str) -> "_Reading":
        for decorator in node.decorator_list:
            if type(decorator) is not ast.Call:
                self.scope.calls.setdefault(self.expression(decorator), decorator.lineno)
        self.walk(node.decorator_list)
        name = self.facts.define(self.name, node.name, kind, (node.lineno, node.end_lineno))
        inner = _Reading(self.facts, name, "")
        inner.scope.doc = inner.scope.doc or _doc(node)
        return inner

    def _bind(self, target: Any, value: Expression) -> None:
        kind = type(target)
        if kind is ast.Name:
            self.facts.bind(self.name, target.id, value)
        elif kind is ast.Tuple or kind is ast.List:
            for one in target.elts:
                self._bind(one, UNKNOWN)
        elif kind is ast.Attribute and self.owner:
            holder = self.scope.names.get(getattr(target.value, "id", ""))
            if holder == instance_of(self.owner):
                self.facts.bind_from(self.name, self.owner, target.attr, value)


# One that returns True has dealt with the node's children.
_HANDLERS: dict[type, Callable[[_Reading, Any], bool | None]] = {
    ast.FunctionDef: _Reading.function,
    ast.AsyncFunctionDef: _Reading.function,
    ast.ClassDef: _Reading.class_,
    ast.Import: _Reading.import_,
    ast.ImportFrom: _Reading.import_from,
    ast.Assign: _Reading.assign,
    ast.AnnAssign: _Reading.annotated,
    ast.NamedExpr: _Reading.named,
    ast.withitem: _Reading.with_item,
    ast.For: _Reading.loop,
    ast.AsyncFor: _Reading.loop,
    ast.comprehension: _Reading.loop,
    ast.Lambda: _Reading.lambda_,
    ast.ExceptHandler: _Reading.except_,
    ast.Return: _Reading.return_,
}


def _doc(node: Any) -> str:
    line = (ast.get_docstring(node, clean=False) or "").lstrip().partition("\n")[0]
    return line[:400].encode(errors="replace").decode()
