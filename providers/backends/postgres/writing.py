"""Writing changes to PostgreSQL, within a transaction that holds the store's lock."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec

from claude_hooks.providers.backends import BehindError, Change, Space
from claude_hooks.providers.backends.postgres.pool import Connection
from claude_hooks.providers.backends.postgres.schema import Schema
from claude_hooks.providers.memory.records import content_hash, digest_of
from claude_hooks.providers.memory.terms import terms
from claude_hooks.providers.memory.text import plain


@dataclass(frozen=True)
class EncodedChange:
    """A change in the form of its columns, which are slow enough to work out on a thread."""

    change: Change
    project: str | None = None
    hash: bytes | None = None
    digest: bytes | None = None
    record: str | None = None
    tokens: list[str] | None = None

    @classmethod
    def of(cls, change: Change) -> "EncodedChange":
        if (memory := change.memory) is None:
            return cls(change)
        project, record = storable(memory.project), msgspec.json.encode(memory).decode()
        tokens = tokens_of(set(terms(plain(memory.text))), project)
        return cls(change, project, content_hash(memory.text), digest_of(memory), record, tokens)


def storable(key: str) -> str:
    return key.replace("\0", "\ufffd")


def tokens_of(words: Iterable[str], project: str) -> list[str]:
    """Marked with the project, so that one project's search never reads another's postings."""
    mark = hashlib.sha256(storable(project).encode()).hexdigest()[:6]
    return [f"{word}_{mark}" for word in words]


async def write(
    connection: Connection,
    schema: Schema,
    rows: Sequence[EncodedChange],
    head: int | None,
    seen: int | None,
) -> int:
    """Returns how many numbers it used after `head`. With no head, the rows get no number."""
    ids = [storable(row.change.id) for row in rows]
    select = "SELECT id, project, hash, digest, forgotten, record FROM $S.memories WHERE id=ANY($1)"
    there = {old["id"]: old for old in await connection.fetch(schema(select), ids)}
    news = {one: row for one, row in zip(ids, rows, strict=True) if _is_news(row, there.get(one))}
    if seen is not None and seen != head:
        await _check_behind(connection, schema, list(news), list(news.values()), seen)
    counts = Counter(token for row in news.values() for token in row.tokens or ())
    replaced = [one for one in news if one in there]
    old_tokens = "SELECT tsvector_to_array(terms) FROM $S.memories WHERE id = ANY($1)"
    for (tokens,) in await connection.fetch(schema(old_tokens), replaced):
        counts.subtract(tokens or ())
    # Deleting takes every model's vectors along, so it is spared where the text is the same.
    reworded = [
        one
        for one in replaced
        if (there[one]["project"], there[one]["hash"]) != (news[one].project, news[one].hash)
    ]
    await connection.execute(schema("DELETE FROM $S.memories WHERE id = ANY($1)"), reworded)
    await connection.executemany(
        schema(
            """INSERT INTO $S.memories
            VALUES ($1, $2, $3, $4, $5, $6, $7, array_to_tsvector($8), $9)
            ON CONFLICT (id) DO UPDATE
            SET number = $2, forgotten = $3, digest = $6, record = $7, version = $9"""
        ),
        [
            (
                *(one, 0 if head is None else head + count, row.change.forgotten),
                *(row.project, row.hash, row.digest, row.record, row.tokens, row.change.version),
            )
            for count, (one, row) in enumerate(news.items(), 1)
        ],
    )
    await _count(connection, schema, counts)
    return 0 if head is None else len(news)


async def write_vectors(
    connection: Connection, schema: Schema, rows: Sequence[EncodedChange], space: Space
) -> None:
    embedded = {storable(row.change.id): row for row in rows if row.change.vectors is not None}
    if not embedded:
        return
    add = "INSERT INTO $S.spaces VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1"
    if await connection.fetchval(schema(add), *space):
        await schema.add_space(connection, space)
        await schema.index_space(connection, space)
    select = "SELECT id FROM $V WHERE id = ANY($1) AND passage = 0"
    for (one,) in await connection.fetch(schema(select, space), list(embedded)):
        del embedded[one]
    await connection.executemany(
        schema("INSERT INTO $V VALUES ($1, $2, $3, $4::real[]::halfvec)", space),
        [
            (one, passage, row.project, vector.tolist())
            for one, row in embedded.items()
            if row.change.vectors is not None
            for passage, vector in enumerate(row.change.vectors)
        ],
    )


def _is_news(row: EncodedChange, old: Connection) -> bool:
    if old is None:
        return row.record is not None or row.change.version > 0  # another machine may hold it
    if old["digest"] != row.digest or (row.change.forgotten and not old["forgotten"]):
        return True
    memory = row.change.memory  # its digest leaves out the author
    return bool(memory and memory.author and not msgspec.json.decode(old["record"]).get("author"))


async def _check_behind(
    connection: Connection, schema: Schema, ids: list[str], rows: list[EncodedChange], seen: int
) -> None:
    """The same text under another id counts too, or two machines would each add it."""
    query = "SELECT 1 FROM $S.memories WHERE number > $1 AND (id = ANY($2) OR hash = ANY($3))"
    if await connection.fetchval(schema(query), seen, ids, [row.hash for row in rows]):
        raise BehindError


async def _count(connection: Connection, schema: Schema, changes: Counter[str]) -> None:
    changed = {token: count for token, count in changes.items() if count}
    await connection.execute(
        schema(
            """INSERT INTO $S.term_counts AS old SELECT * FROM unnest($1::text[], $2::int[])
            ON CONFLICT (token) DO UPDATE SET memories = old.memories + excluded.memories"""
        ),
        list(changed),
        list(changed.values()),
    )
    await connection.execute(
        schema("DELETE FROM $S.term_counts WHERE token = ANY($1) AND memories <= 0"),
        [token for token, count in changed.items() if count < 0],
    )
