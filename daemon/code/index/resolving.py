"""Working out what an expression stands for, through imports, aliases, types and `self`."""

import builtins
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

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
    last_name,
)
from claude_hooks.daemon.code.index.languages import language_of
from claude_hooks.daemon.code.index.layout import Layout
from claude_hooks.daemon.code.index.readers import reader_for
from claude_hooks.daemon.code.index.store import GraphStore

_BUILTINS = frozenset(dir(builtins))
_FILES_HELD, _NAMES_HELD = 500, 2000
_LONGEST_CHAIN = 40  # of definitions that lead to one another


class Referent(NamedTuple):
    """`kind` is module, definition, instance or super; or else external or unknown."""

    kind: str
    path: str = ""  # for a module, any file of its language
    name: str = ""  # a qualified name in that file, or the module


EXTERNAL, UNRESOLVED = Referent("external"), Referent("unknown")


class SharedLookups:
    """What the resolvers of one run share. It holds the files last used, and not a whole tree."""

    def __init__(self, root: Path, store: GraphStore) -> None:
        self._root, self._store = root, store
        self._layouts: dict[str, Layout] = {}
        self.facts = lru_cache(_FILES_HELD)(self._read_facts)
        self.named = lru_cache(_NAMES_HELD)(self._read_named)

    def _read_facts(self, path: str) -> FileFacts:
        return self._store.facts(path) or FileFacts.of_module(0)

    def layout(self, path: str) -> Layout:
        family = language_of(path).family
        if family not in self._layouts:
            paths = (one for (one,) in self._store.rows("SELECT path FROM files"))
            own = (one for one in paths if language_of(one).family == family)
            self._layouts[family] = Layout(self._root, own)
        return self._layouts[family]

    def _read_named(self, name: str, family: str, column: str, value: str) -> list[Referent]:
        """Of methods only two, which tell whether there is just one: a name may have thousands."""
        found = (
            Referent("definition", path, qualname)
            for path, qualname in self._store.places(
                f"name = ? AND kind != 'module' AND {column} = ?", name, value
            )
            if language_of(path).family == family
        )
        return sorted(islice(found, 2) if (column, value) == ("kind", "method") else found)


class Resolver:
    """For one file. `needs` collects the names, each in a file or any, that it depends on."""

    def __init__(self, project: SharedLookups, path: str) -> None:
        self.project = project
        self.needs: set[tuple[str, str]] = set()
        self._language = language_of(path)
        self._known: dict[tuple[str, str, Expression], Referent] = {}
        self._members: dict[tuple[Referent, str], Referent | None] = {}
        self._depth = 0

    def evaluate(self, path: str, scope: str, steps: Expression) -> Referent:
        key = path, scope, steps
        if (value := self._known.get(key)) is None:
            if self._depth > _LONGEST_CHAIN:
                return UNRESOLVED
            self._known[key] = UNRESOLVED  # for a definition that leads back to itself
            self._depth += 1
            value = self._known[key] = self._evaluate(path, scope, steps)
            self._depth -= 1
        return value

    def named(self, name: str, path: str, kind: str) -> list[Referent]:
        """In the files that the one at `path` could call."""
        self.needs.add(("", name))
        return self.project.named(name, language_of(path).family, "kind", kind)

    def _qualified(self, qualname: str, path: str) -> list[Referent]:
        self.needs.add(("", name := last_name(qualname)))
        return self.project.named(name, language_of(path).family, "qualname", qualname)

    def bases(self, path: str, name: str) -> list[Referent]:
        self.needs.add((path, name))
        scope = self.project.facts(path).scopes[name]
        found = [self.evaluate(path, scope.parent, base) for base in scope.bases]
        return list(map(self.callable, found)) if name else found

    def callable(self, value: Referent) -> Referent:
        """A CommonJS module stands for its `module.exports`."""
        found = self.member(value, "default") if value.kind == "module" else value
        return found if found and found.kind != "module" else UNRESOLVED

    def kind_of(self, value: Referent) -> str:
        self.needs.add((value.path, value.name))
        return self.project.facts(value.path).scopes[value.name].kind

    def member(self, holder: Referent, name: str) -> Referent | None:
        """None if it is known to have none of that name."""
        if not holder.path:
            return holder
        key = holder, name
        if key not in self._members:
            self._members[key] = None  # for bases or star imports that go round in a circle
            find = self._in_module if holder.kind == "module" else self._in_class
            self._members[key] = find(holder, name)
        return self._members[key]

    def _evaluate(self, path: str, scope: str, steps: Expression) -> Referent:
        first, last = steps[0], steps[-1]
        if first[:1] == WITHIN:
            return self.evaluate(path, first[1:], steps[1:])
        if len(steps) > 1:
            holder = self.evaluate(path, scope, steps[:-1])
            if last == CALL:
                return self._result(self.callable(holder))
            if last == "__enter__":
                return self.member(holder, last) or self.member(holder, "__aenter__") or UNRESOLVED
            found = self.member(holder, last)
            if not found and holder.kind == "module" and self._language.family == "javascript":
                found = self.member(self.callable(holder), last)
            return found or UNRESOLVED
        if steps in (UNKNOWN, FOREIGN):
            return UNRESOLVED if steps == UNKNOWN else EXTERNAL
        if first[:1] in (DEFINITION, SUPER):
            return Referent("definition" if first[0] == DEFINITION else "super", path, first[1:])
        if first[:1] == IMPORT:
            self.needs.add(("", IMPORT))
            module = reader_for(self._language).locate(first[1:], path, self.project.layout(path))
            return EXTERNAL if module is None else Referent("module", path, module)
        return self._look_up(path, scope, first)

    def _look_up(self, path: str, start: str, name: str) -> Referent:
        scopes, at = self.project.facts(path).scopes, start
        self.needs.add((path, name))
        while at:
            scope = scopes[at]
            if scope.kind == "class" and self._language.implicit_self:
                found = self.member(Referent("instance", path, at), name)
                if found and found is not EXTERNAL:
                    return found
            elif name in scope.names and (scope.kind != "class" or at == start):
                found = self.evaluate(path, at, scope.names[name])
                if found is not UNRESOLVED or scope.kind != "class":  # as in `date: date`
                    return found
            at = scope.parent
        found = self._in_file(path, name)
        if found is None and self._language.family not in ("python", "javascript"):
            found = self.member(Referent("module", path, self._language.module_of(path)), name)
        if found is None and self._language.family == "ruby":  # in a module that encloses this one
            found = self._sole(self.named(name, path, "class"))
        return found or EXTERNAL

    def _in_file(self, path: str, name: str) -> Referent | None:
        self.needs.add((path, name))
        top = self.project.facts(path).scopes[""]
        if name in top.names:
            return self.evaluate(path, "", top.names[name])
        if top.bases and name not in _BUILTINS:
            for source in self.bases(path, ""):
                if source.path and (found := self.member(source, name)):
                    return found
        return None

    def _in_module(self, module: Referent, name: str) -> Referent | None:
        layout, found = self.project.layout(module.path), None
        self.needs.add(("", IMPORT))
        if self._language.module_is != "file":
            found = self._sole(
                [
                    one
                    for one in self._qualified(name, module.path)
                    if self._language.module_of(one.path) == module.name
                ]
            )
        else:
            for path in layout.files.get(module.name, ()):
                found = found or self._in_file(path, name)
        if found in (None, UNRESOLVED) and self._language.family in ("python", "rust"):
            inner = layout.existing(module.name, ".." if name == "super" else name)
            return found if inner is None else module._replace(name=inner)
        return found

    def _in_class(self, holder: Referent, name: str) -> Referent | None:
        path, own = holder.path, holder.name
        scope, found = self.project.facts(path).scopes[own], None
        self.needs.add((path, name))
        if self.kind_of(holder) != "class":
            return UNRESOLVED
        if holder.kind != "super" and name in scope.names:
            found = self.evaluate(path, own, scope.names[name])
        elif self._language.open_classes:
            found = self._added(holder, name)
        if found in (None, UNRESOLVED):
            bases = [
                one._replace(kind="instance") if one.path else one
                for one in self.bases(*holder[1:])
            ]
            inherited = [one for base in bases if (one := self.member(base, name))]
            inherited.sort(key=lambda one: not one.path)  # the project's own come first
            return inherited[0] if inherited and (inherited[0].path or not found) else found
        return found

    def _added(self, owner: Referent, name: str) -> Referent | None:
        """A method that is written outside its type."""
        found = self._qualified(f"{owner.name}.{name}", owner.path)
        module = self._language.module_of(owner.path)
        near = [one for one in found if self._language.module_of(one.path) == module]
        return self._sole(near[:1] or (found if self._language.family == "rust" else []))

    def _result(self, called: Referent) -> Referent:
        if called.kind != "definition":
            return called if called is EXTERNAL else UNRESOLVED
        if self.kind_of(called) == "class":
            return called._replace(kind="instance")
        returns = self.project.facts(called.path).scopes[called.name].returns
        return self.evaluate(called.path, called.name, returns)

    def _sole(self, found: list[Referent]) -> Referent | None:
        """Several of one qualified name are one class that is opened again, or builds' variants."""
        return found[0] if len({one.name for one in found}) == 1 else None
