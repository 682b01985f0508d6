"""Following edges: what a change reaches, and what an entry point runs."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from claude_hooks.daemon.code.index.ranking import TEST_FILE
from claude_hooks.daemon.code.index.store import Edge, GraphStore, Symbol
from claude_hooks.daemon.code.index.symbols import (
    CONSTRUCTORS,
    GraphAnswer,
    described,
    mark,
    one_named,
    skipped_note,
    some,
    users_of,
    with_members,
)
from claude_hooks.daemon.core.framing import counted

_MOST_REACHED, _MOST_LINES = 2000, 60


class Reached(NamedTuple):
    link: Edge  # a guess if any on the way to it is
    depth: int
    via: Symbol


def spread(
    starts: Iterable[Symbol], step: Callable[[Symbol], list[Edge]], depth: int, most: int
) -> list[Reached]:
    """Breadth first, and by sure edges before guessed ones."""
    frontier = [(symbol, False) for symbol in starts]
    seen, found = {symbol.id for symbol, _ in frontier}, list[Reached]()
    for level in range(1, depth + 1):
        links = [
            Reached(link._replace(guess=guess or bool(link.guess)), level, symbol)
            for symbol, guess in frontier
            for link in step(symbol)
        ]
        frontier = []
        for one in sorted(links, key=lambda one: one.link.guess):
            if one.link.other.id not in seen and len(found) < most:
                seen.add(one.link.other.id)
                found.append(one)
                frontier.append((one.link.other, one.link.guess))
        if not frontier:
            break
    return found


def impact(store: GraphStore, name: str, depth: int) -> GraphAnswer:
    symbol = one_named(store, name)
    data, text = blast_radius(store, with_members(store, symbol), depth)
    unread = (note := skipped_note(store)) and f"\nIt may have more users{note}"
    data["files"] = list(dict.fromkeys([symbol.path, *data["files"]]))
    return GraphAnswer(
        {"symbol": described(symbol)} | data, f"{symbol.kind} {symbol}\n{text}{unread}"
    )


def trace(store: GraphStore, name: str, depth: int, most: int) -> GraphAnswer:
    start = one_named(store, name)
    reached = spread([start], lambda one: callees(store, one), depth, most)
    below: dict[int, list[Reached]] = {}
    for one in sorted(reached, key=lambda one: one.link.line):
        below.setdefault(one.via.id, []).append(one)
    lines, stack = [str(start)], below.get(start.id, [])[::-1]
    while stack:
        one = stack.pop()
        lines.append(f"{'  ' * one.depth}{one.link.other}{mark(one.link)}")
        stack += below.get(one.link.other.id, [])[::-1]
    if len(reached) == most:
        lines.append(f"Stopped at {most} symbols.")
    if not reached:
        lines.append("It calls nothing in this project.")
    data = {"symbol": described(start), "calls": list(map(_described, reached))}
    return GraphAnswer(data, "\n".join(lines))


def callees(store: GraphStore, symbol: Symbol) -> list[Edge]:
    links = [one for one in store.outgoing(symbol) if one.kind in ("calls", "mentions")]
    if symbol.kind == "class":
        members = store.symbols("file = ?", symbol.file)
        names = [f"{symbol.qualname}.{name}" for name in CONSTRUCTORS]
        links += [Edge(one, "calls", one.line, False) for one in members if one.qualname in names]
    return links


def blast_radius(store: GraphStore, starts: list[Symbol], depth: int) -> tuple[dict[str, Any], str]:
    def step(symbol: Symbol) -> list[Edge]:
        return users_of(store, symbol) if symbol.qualname or symbol in starts else []

    reached = spread(starts, step, depth, _MOST_REACHED)
    files = list(dict.fromkeys(one.link.other.path for one in reached))
    tests = list(filter(TEST_FILE.search, files))
    more = " or more" if len(reached) == _MOST_REACHED else ""
    lines = [f"Reaches {counted(len(reached), 'symbol')}{more} in {counted(len(files), 'file')}."]
    shown = [one for one in reached if one.link.other.path not in tests]
    for level in sorted({one.depth for one in shown[:_MOST_LINES]}):
        lines.append("Directly:" if level == 1 else f"At depth {level}:")
        lines += [
            f"  {one.link.other.qualname or 'top level'} ({one.link.other.path}:{one.link.line})"
            + (f" via {one.via.label}" if level > 1 or len(starts) > 1 else "")
            + mark(one.link)
            for one in shown[:_MOST_LINES]
            if one.depth == level
        ]
    if len(shown) > _MOST_LINES:
        lines.append(f"  and {len(shown) - _MOST_LINES:,} more")
    if tests:
        lines.append(f"Tests: {some(tests, 15)}")
    data = {"reached": list(map(_described, reached)), "files": files, "tests": tests}
    return data, "\n".join(lines) if reached else "Nothing in this project is seen to use it."


def _described(one: Reached) -> dict[str, Any]:
    more = {"depth": one.depth, "via": one.via.label, "at": one.link.line, "guess": one.link.guess}
    return described(one.link.other) | more
