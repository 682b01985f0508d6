"""One file's edges."""

from msgspec import Struct

from claude_hooks.daemon.code.index.facts import CALL, IMPORT, Expression, FileFacts
from claude_hooks.daemon.code.index.languages import language_of
from claude_hooks.daemon.code.index.resolving import (
    EXTERNAL,
    UNRESOLVED,
    Referent,
    Resolver,
    SharedLookups,
)

# On a value of unknown type, these are far likelier to be the language's own.
_OTHERS = """read write close open flush send run start stop wait put next iter len size length
push shift map filter reduce foreach each then catch has set delete call apply bind tostring equals
hashcode string error lock unlock collect into from new first last match search group test exec log
info debug warn warning parse load dump contains isempty includes slice splice concat trim readline
exists resolve cancel result"""
_OWN = [name for kind in (str, bytes, list, dict, set, int) for name in dir(kind)]
_COMMONPLACE = frozenset([*_OTHERS.split(), *(name.replace("_", "") for name in _OWN)])


class FileEdges(Struct):
    # By source, target's path, target and kind: the line, and whether it is a guess.
    edges: dict[tuple[str, str, str, str], tuple[int, bool]] = {}
    external: int = 0
    ambiguous: int = 0
    foreign_imports: int = 0
    needs: set[tuple[str, str]] = set()

    def add(self, source: str, target: Referent, kind: str, line: int, guess: bool = False) -> None:
        key = source, target.path, target.name, kind
        if key not in self.edges or self.edges[key][1] > guess:
            self.edges[key] = line, guess


def link(project: SharedLookups, path: str) -> FileEdges:
    facts, resolver = project.facts(path), Resolver(project, path)
    links = FileEdges(needs=resolver.needs)
    _link_imports(links, resolver, path, facts)
    for name, scope in facts.scopes.items():
        for base in resolver.bases(path, name) if scope.kind == "class" else ():
            if base.kind == "definition":
                links.add(name, base, "inherits", scope.spans[0][0])
        for steps, line in scope.calls.items():
            _link_call(links, resolver, path, name, steps, line)
        for steps, line in scope.mentions.items():
            value = resolver.evaluate(path, name, steps)
            if value.kind == "definition" and (name, *value[1:], "calls") not in links.edges:
                links.add(name, value, "mentions", line)
    return links


def _link_imports(links: FileEdges, resolver: Resolver, path: str, facts: FileFacts) -> None:
    for steps, line in facts.imports.items():
        values = [resolver.evaluate(path, "", steps[:end]) for end in range(len(steps), 0, -1)]
        module = next((one for one in values if one.kind == "module"), None)
        if module is None:
            links.foreign_imports += steps[0][0] == IMPORT
            continue
        is_class = language_of(path).family == "java" and values[0].kind == "definition"
        files = resolver.project.layout(path).files.get(module.name, [])
        for one in [values[0].path] if is_class else files:
            if one != path:
                links.add("", Referent("module", one, ""), "imports", line)


def _link_call(
    links: FileEdges, resolver: Resolver, path: str, scope: str, steps: Expression, line: int
) -> None:
    value, name = resolver.callable(resolver.evaluate(path, scope, steps)), steps[-1]
    if value.kind == "instance":
        value = resolver.member(value, "__call__") or UNRESOLVED
    if value.kind == "definition":
        return links.add(scope, value, "calls", line)
    is_guessable = value is not EXTERNAL and len(steps) > 1 and name != CALL
    if is_guessable and name.lower().replace("_", "") not in _COMMONPLACE:
        methods = resolver.named(name, path, "method")
        if len(methods) == 1:
            return links.add(scope, methods[0], "calls", line, guess=True)
        if methods:
            links.ambiguous += 1
            return None
    links.external += 1
    return None
