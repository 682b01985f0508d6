"""Which symbols a patch changes or removes, and what that reaches."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from claude_hooks.daemon.code.code_graph.reach import blast_radius
from claude_hooks.daemon.code.index.facts import FileFacts, SkippedError, last_name
from claude_hooks.daemon.code.index.languages import is_source, language_of
from claude_hooks.daemon.code.index.readers import reader_for
from claude_hooks.daemon.code.index.store import GraphStore
from claude_hooks.daemon.code.index.symbols import (
    GraphAnswer,
    described,
    skipped_note,
    some,
    with_members,
)

_MOST_REMOVED = 40


class _Change(NamedTuple):
    path: str
    before: FileFacts
    removed_lines: list[int]  # as they were numbered
    added_lines: list[int]


def changes(store: GraphStore, patch: str, untracked: list[str], depth: int) -> GraphAnswer:
    """`patch` has each file whole, as context."""
    changed = [one for path in untracked for one in store.symbols("path = ?", path)]
    faults = dict(store.rows("SELECT path, fault FROM files WHERE fault != ''"))
    said, removed = [], {}
    for path, before, removed_lines, added_lines in _changes_in(patch):
        if path in faults:
            said.append(f"Not indexed: {path} ({faults[path]})")
            continue
        after = store.facts(path) or FileFacts({})
        names = {*map(before.innermost, removed_lines), *map(after.innermost, added_lines)}
        changed += [one for one in store.symbols("path = ?", path) if one.qualname in names]
        for name in (name for name in before.scopes if name not in after.scopes):
            own = last_name(name or language_of(path).module_of(path).replace("/", "."))
            removed[f"{path}:{name}".rstrip(":")] = own
    gone = {
        label: _still_naming(store, name) for label, name in list(removed.items())[:_MOST_REMOVED]
    }
    said += [
        f"Removed {label}, which {some(users, 8)} may still use"
        for label, users in gone.items()
        if users
    ]
    if others := [label for label in removed if not gone.get(label)]:
        said.append(f"Removed: {some(others, 12)}")
    # A change at a file's top level, such as an import, would otherwise reach all its importers.
    inner = [one for one in changed if one.qualname]
    starts = {member.id: member for one in inner for member in with_members(store, one)}
    data, text = blast_radius(store, list(starts.values()), depth)
    if tops := [one.path for one in changed if not one.qualname]:
        said.append(f"Changed outside any definition (see `impact FILE`): {some(tops, 12)}")
    if inner:
        said += [f"Changed: {some(list(map(str, inner)), 30)}", text]
        if note := skipped_note(store):
            said.append(f"It may have more users{note}")
    data |= {"changed": list(map(described, changed)), "removed": dict.fromkeys(removed, ()) | gone}
    return GraphAnswer(data, "\n".join(said) or "No tracked source file has changed.")


def _changes_in(patch: str) -> Iterator[_Change]:
    for section in re.split(r"(?m)^diff --git ", patch)[1:]:
        head, _, hunk = section.partition("\n@@")
        named = re.search(r"(?m)^(?:\+\+\+ b|--- a)/(.*?)\t?$", head)
        if not named or not is_source(path := named[1]):
            continue
        old, count, removed, added = [], 0, [], []
        for line in (line for line in hunk.split("\n")[1:] if line[:1] != "\\"):
            if line[:1] != "+":
                old.append(line[1:])
            count += line[:1] != "-"
            if line[1:].strip():
                if line[0] == "-":
                    removed.append(len(old))
                if line[0] == "+":
                    added.append(count)
        before = FileFacts({})
        with suppress(SkippedError):
            if "\n--- /dev/null" not in head:
                before = reader_for(language_of(path)).read("\n".join(old).encode(), path)
        yield _Change(path, before, removed, added)


def _still_naming(store: GraphStore, name: str) -> list[str]:
    """Calls and imports of that name which lead nowhere now."""
    query = "SELECT id, path FROM facts JOIN files ON id = file WHERE instr(facts, ?) ORDER BY path"
    linked = """SELECT edges.line FROM edges JOIN symbols ON symbols.id = target
        WHERE edges.file = ? AND NOT guess AND (name = ? OR edges.kind = 'imports' AND ?)"""
    found = []
    for file, path in store.rows(query, name.encode()) if name else ():
        facts = store.facts(path) or FileFacts({})
        scopes = facts.scopes.values()
        used = {
            at for s in scopes for steps, at in (s.calls | s.mentions).items() if steps[-1] == name
        }
        imported = {
            at for steps, at in facts.imports.items() if re.split(r"[@./]", steps[0])[-1] == name
        }
        sound = {at for (at,) in store.rows(linked, file, name, bool(imported))}
        found += [f"{path}:{at}" for at in sorted((used | imported) - sound)]
    return found
