"""Memories as the pieces that `forget` selects from, wherever they are kept."""

from collections.abc import AsyncIterator, Collection, Iterable, Iterator

from claude_hooks.daemon.core.kept_text import Hint, Piece
from claude_hooks.daemon.memory.classifiers.kinds import RULES_SAID
from claude_hooks.daemon.turns.forgetting.selection import memory_name
from claude_hooks.daemon.turns.forgetting.stores import text_in
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.database import Value
from claude_hooks.providers.memory import anchors, rows
from claude_hooks.providers.memory.records import Filter, Memory, Revision, content_hash
from claude_hooks.providers.memory.sqlite import SqliteStore
from claude_hooks.providers.memory.text import plain

TEXT_PREFIX = "text:"

# Of the sources of a turn's rules. Release 0.2.0 gave the last to a rule for every project.
_RULE_SUFFIXES = ("/rule", *(f"/rule/{number}" for number in range(2, 7)), f"/{GLOBAL}")


def rule_sources(turn: str) -> list[str]:
    return [turn + suffix for suffix in _RULE_SUFFIXES]


def text_name(text: str, project: str) -> str:
    """Finds a text in a backup, where it may have had another id."""
    return f"{TEXT_PREFIX}{content_hash(text).hex()}:{project}"


def after(prefix: str, names: Iterable[str]) -> list[str]:
    """The rest of each name that has this prefix."""
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]


def pieces_of(memory: Memory) -> Iterator[Piece]:
    """One for its present text, and one for each in its history. Their keys are their ids."""
    for version in memory.versions():
        piece = _piece(memory, version)
        piece.key, piece.turn = version.id, version.source or ""
        piece.names = [memory_name(version.id), *piece.names]
        piece.sources = [memory_name(memory.id), *piece.sources]
        if version.source in version.sources:  # a task, which takes all its turns along
            piece.names += version.sources
        yield piece


def former_pieces_of(memory: Memory) -> Iterator[Piece]:
    """Of a memory as it once was. Its id, or its note's section, may now have another text."""
    for version in memory.versions():
        piece = _piece(memory, version)
        piece.key = former_key(version)
        piece.sources = [memory_name(memory.id), *piece.sources, *piece.names]
        if version.source and version.source.startswith(f"{version.session}/"):
            piece.turn = version.source
        yield piece


def former_key(version: Memory | Revision) -> tuple[str, str]:
    return version.id, content_hash(version.text).hex()


def _piece(holder: Memory, version: Memory | Revision) -> Piece:
    sources = [memory_name(version.id), *version.sources]
    if version.source:
        sources += dict.fromkeys(
            [version.source, *map(version.source.removesuffix, _RULE_SUFFIXES)]
        )
    sources += anchors.origins_of(version)
    tags = version.tags if isinstance(version, Memory) else []
    names_only = [anchors.DERIVED_FROM, RULES_SAID]
    details = text_in([version.metadata, tags, version.files], without=names_only)
    return Piece(
        text=f"{plain(version.text)}\n{details}".strip(),
        project=holder.project,
        session=version.session,
        sources=sources,
        names=[text_name(version.text, holder.project)],
    )


def condition_for(hint: Hint) -> tuple[str, list[Value]]:
    """For the rows of a memory database that can matter."""
    if hint.names is not None:
        return _linked_to(hint.names)
    if hint.session is not None:  # a text in a history may be of another session than its holder
        in_history = rows.anchored([anchors.former_session(hint.session)])
        return _any_of([("session = ?", [hint.session]), in_history])
    return rows.matching(Filter(None if hint.projects is None else tuple(hint.projects)))


def _linked_to(names: Collection[str]) -> tuple[str, list[Value]]:
    entities = [name.partition("\0")[0] for name in names if name.startswith(anchors.entity(""))]
    ids = after(memory_name(""), names)
    sources = [*names, *(one for name in names for one in rule_sources(name))]
    hashes = [rest.partition(":")[0] for rest in after(TEXT_PREFIX, names)]
    in_histories = [
        *map(anchors.former_id, ids),
        *map(anchors.former_source, sources),
        *map(anchors.former_origin, names),
        *map(anchors.former_hash, hashes),
    ]
    return _any_of(
        [
            rows.among("id", ids),
            rows.among("source", sources),
            rows.with_hashes(hashes),
            rows.anchored([*map(anchors.derived_from, names), *entities, *in_histories]),
        ]
    )


def _any_of(alternatives: list[tuple[str, list[Value]]]) -> tuple[str, list[Value]]:
    union = " UNION ".join(f"SELECT row FROM memories WHERE {one}" for one, _ in alternatives)
    return f"row IN ({union})", [value for _, values in alternatives for value in values]


async def memories_for(store: SqliteStore, hint: Hint) -> AsyncIterator[list[Memory]]:
    if hint.names is None and hint.session is None:
        projects = None if hint.projects is None else tuple(hint.projects)
        async for page in store.pages(Filter(projects)):
            yield list(page.values())
    else:  # on the writer's thread, since the reader's serves the prompts
        yield list((await store.writer.run(rows.select, *condition_for(hint))).values())
