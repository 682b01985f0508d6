"""Writing graphify-out/, for the tools that read it."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.daemon.code.code_graph import overview
from claude_hooks.daemon.code.index.store import GraphStore, Symbol, symbol_id
from claude_hooks.daemon.code.index.symbols import GraphAnswer

FOLDER = "graphify-out"

_OURS = "claude-hooks"
_PREFIXES = {"module": "module", "class": "class", "function": "func", "method": "func"}


def export(store: GraphStore, root: str) -> GraphAnswer:
    folder, now = Path(root, FOLDER), datetime.now(UTC).isoformat(timespec="seconds")
    graph, meta, report = (folder / n for n in ("graph.json", "_meta.json", "GRAPH_REPORT.md"))
    if any(path.is_symlink() for path in (folder, graph, meta, report)):
        raise UserError(f"{folder} is or holds a link, which could lead anywhere; remove that")
    if graph.exists() and not (meta.is_file() and _OURS.encode() in meta.read_bytes()):
        raise UserError(f"{graph} was written by another tool; move it away first")
    folder.mkdir(exist_ok=True)
    about = {"generated_by": _OURS, "generated_at": now, "stats": overview.stats(store)}
    document = {"directed": True, "multigraph": False, "graph": about} | _nodes_and_links(store)
    title = f"# Code graph of {Path(root).name}\n\nAs of {now}."
    stamp = {"managed_by": _OURS, "version": 1, "generated_at": now}
    write_atomically(meta, msgspec.json.encode(stamp))
    write_atomically(graph, msgspec.json.encode(document))
    write_atomically(
        report, "\n\n".join([title, *overview.summarise(store).parts]).encode() + b"\n"
    )
    data, text = overview.build(store)
    return GraphAnswer(
        data | {"exported": str(folder)}, f"{text}\nWrote {graph} and {report.name}."
    )


def _nodes_and_links(store: GraphStore) -> dict[str, Any]:
    symbols, names, taken = store.symbols(), {}, set()
    for one in symbols:
        name = f"{_PREFIXES[one.kind]}:{one.dotted}"
        names[one.id] = f"{name}@{one.path}" if name in taken else name  # as a.js and a.py would
        taken.add(name)
    links = {}
    for one in (one for one in symbols if one.qualname):
        parent = symbol_id(one.path, one.qualname.rpartition(".")[0])
        links[parent if parent in names else symbol_id(one.path, ""), one.id] = "contains", False
    query = "SELECT source, target, kind, guess FROM edges WHERE kind IN ('calls', 'imports')"
    for source, target, kind, guess in store.rows(query):
        links.setdefault((source, target), (kind, bool(guess)))
    return {
        "nodes": [{"id": names[one.id]} | _node(one) for one in symbols],
        "links": [
            {"source": names[source], "target": names[target], "type": kind, "guess": guess}
            | {"tag": "INFERRED" if kind == "calls" else "EXTRACTED"}
            for (source, target), (kind, guess) in links.items()
            if target in names
        ],
    }


def _node(one: Symbol) -> dict[str, Any]:
    optional = {"qualname": one.qualname, "doc": one.doc, "is_async": bool(one.is_async)}
    node = {"type": one.kind, "name": one.name, "file": one.path, "line": one.line}
    return node | {"tag": "EXTRACTED"} | {key: value for key, value in optional.items() if value}
