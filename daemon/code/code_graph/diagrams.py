"""The graph as a Mermaid diagram, and as clusters."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from claude_hooks.daemon.code.code_graph.reach import callees, spread
from claude_hooks.daemon.code.index.ranking import TEST_FILE, most_used
from claude_hooks.daemon.code.index.store import Edge, GraphStore, Symbol
from claude_hooks.daemon.code.index.symbols import GraphAnswer, described, one_named, some, users_of
from claude_hooks.daemon.core.framing import counted

_MOST_CLUSTERS = 25


def mermaid(store: GraphStore, center: str | None, depth: int, most: int) -> GraphAnswer:
    if center:
        middle = one_named(store, center)
        around = spread([middle], lambda one: users_of(store, one), depth, 2 * most)
        around += spread([middle], lambda one: callees(store, one), depth, 2 * most)
        around.sort(key=lambda one: one.depth)
        symbols = list(dict.fromkeys([middle, *(one.link.other for one in around)]))[: most + 1]
    else:
        ranked = [one for one, _ in most_used(store, 5000)] + store.symbols("kind = 'module'")
        modules = (one for one in ranked if not one.qualname and not TEST_FILE.search(one.path))
        symbols = list(dict.fromkeys(modules))[:most]
    names = {symbol.id: f"n{number}" for number, symbol in enumerate(symbols)}
    lines = ["flowchart LR", *(f'  {names[s.id]}["{_escaped(s.label)}"]' for s in symbols)]
    lines += dict.fromkeys(
        f"  {names[symbol.id]} {_arrow(link)} {names[link.other.id]}"
        for symbol in symbols
        for link in store.outgoing(symbol)
        if link.other.id in names
    )
    if center:
        lines.append("  style n0 stroke-width:3px")
    return GraphAnswer({"mermaid": "\n".join(lines)}, "\n".join(lines))


def clusters(store: GraphStore) -> GraphAnswer:
    symbols = store.symbols("kind != 'module'")
    known = {one.id: one for one in symbols if not TEST_FILE.search(one.path)}
    rows = store.rows("SELECT source, target FROM edges WHERE NOT guess AND source != target")
    edges = [edge for edge in rows if edge[0] in known and edge[1] in known]
    method, groups = _communities(known, edges)
    degree = Counter(end for edge in edges for end in edge)
    data, lines = [], []
    for group in sorted(groups, key=lambda one: (-len(one), min(one))):
        members = [known[one] for one in sorted(group, key=lambda one: (-degree[one], one))]
        files = [path for path, _ in Counter(one.path for one in members).most_common()]
        data.append({"files": files, "symbols": list(map(described, members))})
        names = some([one.label for one in members], 5)
        lines.append(f"{len(data)}. {some(files, 3)}\n   {names}")
    advice = "; Louvain needs networkx, see `claude-hooks doctor`" if method == "file" else ""
    head = f"{counted(len(data), 'cluster')}, by {method}{advice}."
    rest = [f"and {len(lines) - _MOST_CLUSTERS:,} more"] if len(lines) > _MOST_CLUSTERS else []
    text = "\n".join([head, *lines[:_MOST_CLUSTERS], *rest])
    return GraphAnswer({"method": method, "clusters": data}, text)


def _communities(
    symbols: dict[int, Symbol], edges: list[tuple[int, int]]
) -> tuple[str, Iterable[set[int]]]:
    try:
        import networkx
    except ImportError:
        by_file = defaultdict(set)
        for number, symbol in symbols.items():
            by_file[symbol.file].add(number)
        return "file", by_file.values()
    return "Louvain", networkx.community.louvain_communities(networkx.Graph(sorted(edges)), seed=0)


def _arrow(link: Edge) -> str:
    return "-. guess .->" if link.guess else "-- inherits -->" if link.kind == "inherits" else "-->"


def _escaped(label: str) -> str:
    return re.sub(r"[^\w ./-]", lambda found: f"#{ord(found[0])};", label)
