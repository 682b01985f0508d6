"""Finding the symbols that a name means, and describing them."""

import re
from typing import Any, NamedTuple

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.code.index.store import Edge, GraphStore, Symbol

_MOST_FOUND, _MOST_LINKS, _MOST_CANDIDATES = 20, 8, 10
CONSTRUCTORS = ("__init__", "__new__", "constructor", "initialize", "<init>")


class GraphAnswer(NamedTuple):
    data: Any
    text: str


def matching(store: GraphStore, name: str) -> list[Symbol]:
    """By a name, a qualified one, a file, FILE:NAME or FILE:LINE."""
    name = re.sub(r"^(?:func|class|module):(?!:)|\(\)$", "", name.strip())
    name = name.replace("::", ".").replace("#", ".").replace("\\", "/").removeprefix("./")
    file, _, inner = name.rpartition(":")
    if inner.isdecimal() and file:
        modules = _modules(store, file)
        names = [
            (m, facts.innermost(int(inner))) for m in modules if (facts := store.facts(m.path))
        ]
        return [
            s for m, own in names for s in store.symbols("file = ? AND qualname = ?", m.file, own)
        ]
    if not file and (modules := _modules(store, name)):
        return modules
    last = inner.rpartition(".")[2]
    found = store.symbols("name = ? OR name = '__init__' AND kind = 'module'", last)
    files = {one.file for one in _modules(store, file)} if file else None
    found = [one for one in found if f".{one.dotted}".endswith(f".{inner}")]
    found = [one for one in found if files is None or one.file in files]
    found = [one for one in found if one.qualname] or found
    return [one for one in found if files and one.qualname == inner] or found


def one_named(store: GraphStore, name: str) -> Symbol:
    found = matching(store, name)
    found = [one for one in found if one.dotted == name and "." in name] or found
    if len(found) == 1:
        return found[0]
    if found:
        raise UserError(f"{name} is ambiguous; give one of: {_candidates(found)}")
    like = _resembling(store, name.rpartition(".")[2])
    hint = f"; did you mean {_candidates(like)}?" if like else skipped_note(store)
    raise UserError(f"the graph has no {name}{hint}")


def users_of(store: GraphStore, symbol: Symbol) -> list[Edge]:
    """With those that construct a constructor's class, and call a method that it overrides."""
    links = store.incoming(symbol)
    if symbol.kind != "method":
        return links
    owners = store.symbols(
        "file = ? AND qualname = ?", symbol.file, symbol.qualname.rpartition(".")[0]
    )
    if symbol.name in CONSTRUCTORS:
        return links + [link for one in owners for link in store.incoming(one)]
    for owner in owners:  # which grows, by each one's bases
        for base in (link.other for link in store.outgoing(owner) if link.kind == "inherits"):
            if base not in owners:
                owners.append(base)
    for base in owners[1:]:
        overridden = f"{base.qualname}.{symbol.name}"
        for one in store.symbols("file = ? AND qualname = ?", base.file, overridden):
            links += [link._replace(guess=True) for link in store.incoming(one)]
    return links


def lookup(store: GraphStore, pattern: str) -> GraphAnswer:
    found = matching(store, pattern) or _resembling(store, pattern)
    data, lines = [], []
    for symbol in found[:_MOST_FOUND]:
        callers, callees = users_of(store, symbol), store.outgoing(symbol)
        data.append(
            described(symbol)
            | {"callers": list(map(_linked, callers)), "callees": list(map(_linked, callees))}
        )
        doc = f": {symbol.doc}" if symbol.doc else ""
        lines.append(f"{symbol.kind} {symbol}{doc}")
        at = [
            f"{one.other.qualname or 'top level'} ({one.other.path}:{one.line}){mark(one)}"
            for one in callers
        ]
        lines.append(f"  used by {len(at)}" + (f": {some(at, _MOST_LINKS)}" if at else ""))
        if callees and len(found) <= 3:
            lines.append(f"  uses: {some([one.other.label + mark(one) for one in callees], 12)}")
    if len(found) > _MOST_FOUND:
        lines.append(f"and {len(found) - _MOST_FOUND:,} more")
    return GraphAnswer(data, "\n".join(lines) or f"Nothing matches {pattern}{skipped_note(store)}.")


def described(symbol: Symbol) -> dict[str, Any]:
    fields = ("name", "qualname", "kind", "line", "doc")
    return {"file": symbol.path} | {name: getattr(symbol, name) for name in fields}


def mark(link: Edge) -> str:
    kind = {"mentions": "passed as a value", "inherits": "subclass"}.get(link.kind, "")
    notes = ", ".join(filter(None, [kind, "guess" if link.guess else ""]))
    return f" [{notes}]" if notes else ""


def some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )


def skipped_note(store: GraphStore) -> str:
    """A symbol may be missing because its file is."""
    rows = store.rows("SELECT path, fault FROM files WHERE fault != '' ORDER BY id DESC")
    names = [f"{path} ({fault})" for path, fault in rows]
    note = f"; not indexed: {some(names, 3)}" if names else ""
    if partial := partly_read(store):
        note += f"; indexed only as far as they parse: {some(partial, 3)}"
    return note


def partly_read(store: GraphStore) -> list[str]:
    return [path for (path,) in store.rows("SELECT path FROM files WHERE is_partial ORDER BY path")]


def with_members(store: GraphStore, symbol: Symbol) -> list[Symbol]:
    """It, and all that is defined inside it."""
    return [
        one
        for one in store.symbols("file = ?", symbol.file)
        if one == symbol or not symbol.qualname or one.qualname.startswith(f"{symbol.qualname}.")
    ]


def _modules(store: GraphStore, file: str) -> list[Symbol]:
    ids = "SELECT id FROM files WHERE substr('/' || path, -length(?1)) = ?1"
    found = store.symbols(f"file IN ({ids}) AND kind = 'module'", f"/{file}")
    return [one for one in found if one.path == file] or found


def _resembling(store: GraphStore, pattern: str) -> list[Symbol]:
    glob = pattern if "*" in pattern or "?" in pattern else f"*{pattern}*"
    condition = "kind != 'module' AND (lower(name) GLOB lower(?1) OR qualname GLOB ?1 AND ?2)"
    found = store.symbols(condition, glob.replace("[", "[[]"), "." in pattern)
    return sorted(found, key=lambda one: len(one.name))


def _candidates(symbols: list[Symbol]) -> str:
    names = [f"{one.path}:{one.qualname}".rstrip(":") for one in symbols]
    return some(names, _MOST_CANDIDATES)


def _linked(link: Edge) -> dict[str, Any]:
    return described(link.other) | {"via": link.kind, "at": link.line, "guess": bool(link.guess)}
