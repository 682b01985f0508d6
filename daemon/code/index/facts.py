"""What one source file says, in terms that are the same for every language.

An expression is a path such as `("repo", "find", CALL, "total")` for `repo.find().total`. A value
of type T is written as T called. The first step is a name, or starts with one of the marks below.
"""

import msgspec

Expression = tuple[str, ...]

CALL = "()"
IMPORT = "@"  # then a module, as the source spells it
DEFINITION = "#"  # then a qualified name in this file
WITHIN = "^"  # then the scope in which the remaining steps are read
SUPER = "%"  # then a class of this file, whose bases are meant
UNKNOWN: Expression = ("?",)
FOREIGN: Expression = ("!",)  # a literal, or another value that the project cannot have defined


class SkippedError(Exception):
    """The file is left out of the graph. Its argument is the kind of cause."""


class CodeScope(msgspec.Struct, array_like=True, gc=False):
    kind: str  # module, class, function or method
    parent: str
    spans: list[tuple[int, int]]  # first and last lines; several for overloads
    doc: str = ""
    is_async: bool = False
    names: dict[str, Expression] = {}
    bases: list[Expression] = []  # of a module: those whose names it takes wholesale
    returns: Expression = UNKNOWN
    calls: dict[Expression, int] = {}  # with the line of the first
    mentions: dict[Expression, int] = {}  # passed on as values, and so perhaps called elsewhere


class FileFacts(msgspec.Struct, array_like=True, gc=False):
    scopes: dict[str, CodeScope]  # by qualified name; the module's is ""
    imports: dict[Expression, int] = {}
    is_partial: bool = False  # some of the file did not parse

    @classmethod
    def of_module(cls, lines: int, doc: str = "") -> "FileFacts":
        return cls({"": CodeScope("module", "", [(1, lines)], doc)})

    def define(self, parent: str, name: str, kind: str, span: tuple[int, int]) -> str:
        """Returns its qualified name. Definitions of one name in one scope are one symbol."""
        qualified = f"{parent}.{name}" if parent else name
        if qualified in self.scopes:
            self.scopes[qualified].spans.append(span)
        else:
            self.scopes[qualified] = CodeScope(kind, parent, [span])
        self.scopes[parent].names[name] = (DEFINITION + qualified,)
        return qualified

    def bind(self, scope: str, name: str, value: Expression) -> None:
        """The first binding that tells anything stands."""
        names = self.scopes[scope].names
        if names.get(name, UNKNOWN) in (UNKNOWN, FOREIGN) and (
            value != UNKNOWN or name not in names
        ):
            names[name] = value

    def bind_from(self, reading: str, scope: str, name: str, value: Expression) -> None:
        """For a value that is written in another scope, such as a field's in a method."""
        self.bind(scope, name, value if value in (UNKNOWN, FOREIGN) else (WITHIN + reading, *value))

    def bind_import(self, scope: str, name: str, source: Expression, line: int) -> None:
        """With no name, all that the source has."""
        self.imports.setdefault(source, line)
        if name:
            self.bind(scope, name, source)
        else:
            self.scopes[""].bases.append(source)

    def innermost(self, line: int) -> str:
        holding = [
            (last - first, name)
            for name, scope in self.scopes.items()
            for first, last in scope.spans
            if name and first <= line <= last
        ]
        return min(holding, default=(0, ""))[1]


def instance_of(qualified: str) -> Expression:
    return DEFINITION + qualified, CALL


def last_name(qualified: str) -> str:
    return qualified.rpartition(".")[2]
