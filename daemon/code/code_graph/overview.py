"""The graph in figures, and as the summary with which a session starts."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from claude_hooks.client.common.files import write_atomically
from claude_hooks.daemon.code.code_graph.summary import Summary
from claude_hooks.daemon.code.index.languages import language_of
from claude_hooks.daemon.code.index.ranking import TEST_FILE, most_used
from claude_hooks.daemon.code.index.store import GraphStore
from claude_hooks.daemon.code.index.symbols import GraphAnswer, partly_read, some
from claude_hooks.daemon.core.framing import counted, listed, one_line
from claude_hooks.providers.lazy_regex import lazy_regex

_MOST_FOLDERS, _MOST_MODULES, _MOST_SYMBOLS, _MOST_ENTRIES = 14, 8, 14, 3
_NO_ENTRY = lazy_regex(r"(?:^|/)(?:examples?|scripts|benchmarks?|tools)/")


def stats(store: GraphStore) -> dict[str, Any]:
    """Under the names that graphify's readers know."""
    files = store.rows("SELECT path, fault, external, ambiguous, foreign_imports FROM files")
    indexed, read = [row[0] for row in files if not row[1]], store.note("read")
    ((edges, calls, guesses),) = store.rows(
        "SELECT count(*), total(kind = 'calls'), total(guess) FROM edges"
    )
    return {
        "files_parsed": read,
        "files_cached": len(files) - read,
        "nodes": store.rows("SELECT count(*) FROM symbols")[0][0],
        "edges": edges,
        "calls_resolved": int(calls),
        "calls_guessed": int(guesses),
        "calls_external": sum(row[2] for row in files),
        "calls_ambiguous": sum(row[3] for row in files),
        "imports_external": sum(row[4] for row in files),
        "by_language": dict(Counter(language_of(one).name for one in indexed).most_common()),
        "parse_errors": len(files) - len(indexed),
    }


def info(store: GraphStore) -> GraphAnswer:
    figures = stats(store)
    skipped = dict(store.rows("SELECT path, fault FROM files WHERE fault != '' ORDER BY path"))
    lines = [
        f"Files    {_languages(figures['by_language'])}",
        f"Symbols  {figures['nodes']:,}",
        f"Calls    {figures['calls_resolved']:,} within the project,"
        f" {figures['calls_guessed']:,} of them guessed; {figures['calls_ambiguous']:,} ambiguous",
        f"Changed  {datetime.fromtimestamp(store.note('built') or 0):%Y-%m-%d %H:%M}",
    ][: 4 if figures["nodes"] else 1]
    for fault in dict.fromkeys(skipped.values()):
        paths = [path for path, one in skipped.items() if one == fault]
        lines.append(f"Skipped  {len(paths):,}, {fault}: {some(paths, 5)}")
    if partial := partly_read(store):
        lines.append(f"In part  {len(partial):,}, as far as they parse: {some(partial, 5)}")
    return GraphAnswer(figures | {"skipped": skipped, "partial": partial}, "\n".join(lines))


def build(store: GraphStore) -> GraphAnswer:
    ((files, skipped),) = store.rows("SELECT count(*), count(nullif(fault, '')) FROM files")
    data = {"files": files, "read": store.note("read"), "skipped": skipped}
    more = f" {skipped:,} skipped; see `claude-hooks graph info`." if skipped else ""
    return GraphAnswer(
        data, f"Up to date: {counted(files, 'file')}, {data['read']:,} read anew.{more}"
    )


def write_summary(store: GraphStore, path: Path, head: str) -> None:
    """`head` stands for the commit that was checked out before the files were listed."""
    summary = Summary.read(path)
    if summary is None or summary.built != store.note("built"):
        summary = summarise(store)
    summary.head, summary.checked = head, store.note("checked")
    write_atomically(path, msgspec.json.encode(summary), sync=False)


def summarise(store: GraphStore) -> Summary:
    stamps = dict(store.rows("SELECT path, stamp FROM files WHERE fault = ''"))
    ranked = [one for one in most_used(store, 2000) if not TEST_FILE.search(one[0].path)]
    modules = [one for one in ranked if not one[0].qualname][:_MOST_MODULES]
    symbols = [one for one in ranked if one[0].qualname][:_MOST_SYMBOLS]
    mains = store.symbols("name IN ('main', '__main__') AND (kind != 'module' OR name != 'main')")
    entries = [m.path for m in mains if not (TEST_FILE.search(m.path) or _NO_ENTRY.search(m.path))]
    entries = sorted(set(entries), key=lambda path: (path.count("/"), path))[:_MOST_ENTRIES]
    languages = Counter(language_of(path).name for path in stamps)
    parts = [
        f"Files: {_languages(dict(languages.most_common()))}",
        f"Entry points: {', '.join(entries)}" if entries else "",
        f"Folders: {_folders(list(stamps))}",
        listed(
            "Most imported, with the number of importers",
            (
                one_line(f"{m.path} ({n})" + (f": {m.doc}" if " " in m.doc else ""), 130)
                for m, n in modules
            ),
        ),
        listed(
            "Most used, with the number of files that do",
            (one_line(f"{one} {users}", 130) for one, users in symbols),
        ),
    ]
    named = {*entries, *(one.path for one, _ in modules + symbols)}
    relied_on = {path: stamps[path] for path in named if path in stamps}
    return Summary(list(filter(None, parts)), relied_on, store.note("built"))


def _languages(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"


def _folders(paths: list[str]) -> str:
    """As deep as it takes for no folder to hold a third of the project."""
    places = dict.fromkeys(paths, "")
    for depth in range(1, 8):
        sizes = Counter(places.values())
        for path, place in places.items():
            if sizes[place] * 3 > len(paths) and path.count("/") >= depth:
                places[path] = "/".join(path.split("/")[:depth]) + "/"
    sizes = Counter(places.values())
    names = [f"{one_line(place, 60) or './'} {size:,}" for place, size in sizes.most_common()]
    return some(names, _MOST_FOLDERS)
