"""Exact names that lead to a memory: a gotcha's files, a graph row's entities, its history."""

import apsw

from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory import rows
from claude_hooks.providers.memory.records import Memory, Revision, content_hash
from claude_hooks.providers.memory.text import prompt_and_result

_MAIN_FILES = 3
_MOST_NAMED = 20
_PATH = lazy_regex(r"(?<![\w./-])(?:[\w.-]++/)*+(?:[\w.-]*\.[A-Za-z]\w{0,7}|[A-Z]\w+file)(?![\w/])")

# Keys of a memory's metadata. The second is an anchor too.
DERIVED_FROM = "derived_from"  # the sources of turns, with any of which it is forgotten
FORGET_AFTER = "forget_after"

FOLLOWED = "followed"  # the anchor of all that mirror a repository's file


def file(path: str) -> str:
    return f"file:{path}"


def entity(name: str) -> str:
    return f"entity:{name.casefold()}"


def former_id(memory_id: str) -> str:
    return f"id:{memory_id}"


def former_text(text: str) -> str:
    return former_hash(content_hash(text).hex())


def former_hash(text_hash: str) -> str:
    return f"text:{text_hash}"


def edited_source(source: str | None) -> str:
    return f"edited:{source}"


def former_source(source: str) -> str:
    return f"source:{source}"


def former_origin(origin: str) -> str:
    return f"once from:{origin}"


def former_session(session: str) -> str:
    return f"session:{session}"


def derived_from(origin: str) -> str:
    return f"from:{origin}"


def revising(memory_id: str) -> str:
    return f"revises:{memory_id}"


def by(author: str) -> str:
    return f"by:{author.casefold()}"


def of(memory: Memory) -> set[str]:
    names = {entity(memory.graph[end]) for end in ("entity", "target") if end in memory.graph}
    for revision in memory.history:
        names |= {former_id(revision.id), former_text(revision.text)}
        names.update(map(former_source, filter(None, [revision.source, *revision.sources])))
        names.update(map(former_origin, origins_of(revision)))
        if revision.session and revision.session != memory.session:
            names.add(former_session(revision.session))
        if revision.reason == "edited" and revision.source:
            names.add(edited_source(revision.source))
    names.update(map(derived_from, [*origins_of(memory), *memory.sources]))
    names.update(map(revising, memory.revises))
    if memory.metadata.get(FORGET_AFTER):
        names.add(FORGET_AFTER)
    if memory.author:
        names.add(FOLLOWED if memory.is_followed else by(memory.author))
    if memory.mark:
        names.add(rows.mark_anchor(memory.mark.verdict))
    if memory.kind == "gotcha":
        names.update(map(file, _files_concerned(memory)))
    return names


def origins_of(version: Memory | Revision) -> list[str]:
    listed = version.metadata.get(DERIVED_FROM)
    return list(map(str, listed)) if isinstance(listed, list) else []


def anchor_histories(connection: apsw.Connection) -> None:
    """A migration."""
    query = "SELECT DISTINCT row FROM anchors WHERE name GLOB 'id:*'"
    holders: list[int] = [row for (row,) in connection.execute(query)]
    for row in holders:
        names = of(rows.select(connection, "row = ?", [row])[row])
        connection.executemany(
            "INSERT OR IGNORE INTO anchors VALUES (?, ?)", [(name, row) for name in names]
        )


def _files_concerned(memory: Memory) -> list[str]:
    """Those that its words name. Of a turn's other files, most were merely passed through."""
    turn = prompt_and_result(memory.text)
    named = dict.fromkeys(_PATH.findall("\n".join(turn) if turn else memory.text))
    paths = []
    for name in list(named)[:_MOST_NAMED]:
        name = name.removeprefix("./")
        paths += [path for path in memory.files if f"/{path}".endswith(f"/{name}")] or [name]
    if not turn:
        return paths + memory.files
    return paths + ([] if set(paths) & set(memory.files) else memory.files[:_MAIN_FILES])
