"""Bringing a graph up to date: changed files are read, and those that depend on them linked."""

import stat
import time
import zlib
from array import array
from collections.abc import Iterator
from pathlib import Path

import msgspec

from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.code.index.facts import IMPORT, FileFacts, SkippedError, last_name
from claude_hooks.daemon.code.index.languages import language_of
from claude_hooks.daemon.code.index.linking import link
from claude_hooks.daemon.code.index.readers import reader_for
from claude_hooks.daemon.code.index.resolving import SharedLookups
from claude_hooks.daemon.code.index.stamps import stamp_of
from claude_hooks.daemon.code.index.store import GraphStore, symbol_id

LARGEST_FILE = 1 << 20

_LONGEST_MEAN_LINE = 500  # past this, it has been minified
_DOC_CHARS = 120
_MOST_TRACKED = 2000  # changed files
_UNDECODED = "\ufffd"  # in a name that is not UTF-8

Need = tuple[str, str]


def changes(root: Path, store: GraphStore, paths: list[str]) -> dict[str, str]:
    """The present stamp of each file that is new, changed or gone."""
    known, changed = dict(store.rows("SELECT path, stamp FROM files")), {}
    for path in dict.fromkeys(paths):
        stamp = stamp_of(f"{root}/{path}") or ("undecodable" if _UNDECODED in path else "")
        if known.pop(path, "") != stamp:
            changed[path] = stamp
    return dict.fromkeys(known, "") | changed


def update(root: Path, store: GraphStore, paths: list[str]) -> int:
    """Returns the number of files that were read."""
    changed = changes(root, store, paths)
    with store.connection:
        if changed:
            _apply(root, store, changed)
        store.set_note("checked", time.time())
    return sum(map(bool, changed.values()))


def _apply(root: Path, store: GraphStore, changed: dict[str, str]) -> None:
    # Past the limit all files are linked again, which needs no list of what has been altered.
    tracks = len(changed) <= _MOST_TRACKED and bool(store.rows("SELECT 1 FROM files LIMIT 1"))
    altered: set[int] = set()  # needs, as checksums
    for path, stamp in changed.items():
        before, number = store.facts(path) if tracks else None, _number_of(store, path)
        if number is None or not stamp:
            altered.add(_checksum(("", IMPORT)))
        if number is not None:
            _remove(store, number)
        after = _add(root, store, path, stamp) if stamp else None
        if tracks:
            altered.update(map(_checksum, _differences(path, before, after)))
    # Those that were just read have no needs yet.
    query = "SELECT id, keys FROM files LEFT JOIN needs ON file = id"
    unlinked = array(
        "q",
        (
            number
            for number, keys in store.connection.execute(query)
            if keys is None or not tracks or (altered and not altered.isdisjoint(array("I", keys)))
        ),
    )
    project = SharedLookups(root, store)
    for number in unlinked:
        ((path,),) = store.rows("SELECT path FROM files WHERE id = ?", number)
        _link(store, project, path, number)
    store.set_note("built", time.time())


def _number_of(store: GraphStore, path: str) -> int | None:
    return next((one for (one,) in store.rows("SELECT id FROM files WHERE path = ?", path)), None)


def _read(root: Path, path: str) -> FileFacts:
    try:
        status = (root / path).lstat()
        if not stat.S_ISREG(status.st_mode):
            raise SkippedError("link")
        if status.st_size > LARGEST_FILE:
            raise SkippedError("too large")
        source = (root / path).read_bytes()
    except OSError:
        raise SkippedError("encoding" if _UNDECODED in path else "unreadable") from None
    if b"\0" in source:
        raise SkippedError("encoding" if source[:2] in (b"\xff\xfe", b"\xfe\xff") else "binary")
    if len(source) > _LONGEST_MEAN_LINE * (source.count(b"\n") + 20):
        raise SkippedError("minified")
    return reader_for(language_of(path)).read(source, path)


def _add(root: Path, store: GraphStore, path: str, stamp: str) -> FileFacts:
    try:
        facts, fault = _read(root, path), ""
    except SkippedError as error:
        facts, fault = FileFacts.of_module(0), str(error)
    insert = "INSERT INTO files (path, stamp, fault, is_partial) VALUES (?, ?, ?, ?) RETURNING id"
    ((number,),) = store.rows(insert, path, stamp, fault, facts.is_partial)
    rows = []
    for name, scope in facts.scopes.items():
        doc, scope.doc = scope.doc and redact(scope.doc)[:_DOC_CHARS], ""
        own = last_name(name) or Path(path).stem
        place = symbol_id(path, name), number, name, own
        rows.append((*place, scope.kind, scope.spans[0][0], doc, scope.is_async))
    store.connection.executemany("INSERT OR IGNORE INTO symbols VALUES (?,?,?,?,?,?,?,?)", rows)
    store.rows("INSERT INTO facts VALUES (?, ?)", number, msgspec.msgpack.encode(facts))
    return facts


def _remove(store: GraphStore, number: int) -> None:
    for table in ("facts", "symbols", "edges", "needs"):
        store.rows(f"DELETE FROM {table} WHERE file = ?", number)
    store.rows("DELETE FROM files WHERE id = ?", number)


def _link(store: GraphStore, project: SharedLookups, path: str, number: int) -> None:
    links = link(project, path)
    names = {(path, edge[0]) for edge in links.edges} | {edge[1:3] for edge in links.edges}
    ids = {name: symbol_id(*name) for name in names}
    store.rows("DELETE FROM edges WHERE file = ?", number)
    store.connection.executemany(
        "INSERT OR IGNORE INTO edges VALUES (?, ?, ?, ?, ?, ?)",
        [
            (number, ids[path, source], ids[file, target], kind, line, guess)
            for (source, file, target, kind), (line, guess) in links.edges.items()
        ],
    )
    keys = array("I", {_checksum(need) for need in links.needs if need[0] != path})
    store.rows("INSERT OR REPLACE INTO needs VALUES (?, ?)", number, keys.tobytes())
    counts = links.external, links.ambiguous, links.foreign_imports
    update = "UPDATE files SET external = ?, ambiguous = ?, foreign_imports = ? WHERE id = ?"
    store.rows(update, *counts, number)


def _differences(path: str, before: FileFacts | None, after: FileFacts | None) -> Iterator[Need]:
    """The names whose meaning to other files may have changed."""
    for need, *_ in _statements(path, before) ^ _statements(path, after):
        yield need


def _statements(path: str, facts: FileFacts | None) -> set[tuple[Need, str, object]]:
    found: set[tuple[Need, str, object]] = set()
    for name, scope in facts.scopes.items() if facts else ():
        found.add((("", last_name(name)), name, scope.kind))
        found.add(((path, name), name, (scope.kind, scope.returns, *scope.bases)))
        found.update(((path, key), name, value) for key, value in scope.names.items())
    return found


def _checksum(need: Need) -> int:
    return zlib.crc32(":".join(need).encode())
