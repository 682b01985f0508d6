"""One statement that finds candidates both by HNSW and by full-text search."""

import msgspec

from claude_hooks.providers.backends import Found, Search
from claude_hooks.providers.backends.postgres.pool import Connection
from claude_hooks.providers.backends.postgres.schema import Schema
from claude_hooks.providers.backends.postgres.writing import storable, tokens_of
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.terms import terms

_MOST_POSTINGS = 200  # each costs a row read, so only the rarest terms are looked for
_MOST_TERMS = 64

_BY_WORDS = f"""
    rare AS (
        SELECT token, memories, sum(memories) OVER (ORDER BY memories, token) AS cost,
            row_number() OVER (ORDER BY memories, token) AS place
        FROM $S.term_counts WHERE token = ANY($1)),
    by_words AS (
        SELECT id FROM rare CROSS JOIN LATERAL (
            SELECT id FROM $S.memories WHERE terms @@ quote_literal(token)::tsquery
            LIMIT {_MOST_POSTINGS}) AS holders
        WHERE cost <= {_MOST_POSTINGS} OR (place = 1 AND $3)
        GROUP BY id ORDER BY sum(ln(1e6 / memories + 1)) DESC LIMIT $2)"""

_WORDS_ONLY = f"WITH {_BY_WORDS} SELECT record, NULL, 0 FROM by_words JOIN $S.memories USING (id)"

# The nearest are sought for each project apart, so that a small one is scanned exactly.
_NEAREST = "(SELECT id FROM $V WHERE {} ORDER BY embedding <#> $4::real[]::halfvec LIMIT $2)"
_BOTH = f"""
    WITH {_BY_WORDS}, chosen AS (SELECT id FROM by_words UNION {{}})
    SELECT (SELECT record FROM $S.memories WHERE id = chosen.id), -distance, coalesce(passage, 0)
    FROM chosen LEFT JOIN LATERAL (
        SELECT passage, (embedding <#> $4::real[]::halfvec) + 0 AS distance
        FROM $V WHERE id = chosen.id ORDER BY 2 LIMIT 1) AS best ON true
    ORDER BY distance"""


async def search(connection: Connection, schema: Schema, wanted: Search) -> list[Found]:
    projects = wanted.projects
    if projects is None:
        every = "SELECT DISTINCT project FROM $S.memories WHERE project NOTNULL AND number > 0"
        projects = tuple(row[0] for row in await connection.fetch(schema(every)))
    words = list(dict.fromkeys(terms(wanted.text)))[:_MOST_TERMS]
    tokens = [token for project in projects for token in tokens_of(words, project)]
    values = [tokens, wanted.limit, wanted.vector is None]
    if wanted.vector is None:
        statement = schema(_WORDS_ONLY)
    else:
        scopes = [f"project = ${at}" for at, _ in enumerate(wanted.projects or (), 5)] or ["true"]
        statement = schema(_BOTH.format(" UNION ".join(map(_NEAREST.format, scopes))), wanted.space)
        values += [wanted.vector.tolist(), *map(storable, wanted.projects or ())]
    return [
        Found(msgspec.json.decode(record, type=Memory), cosine, passage)
        for record, cosine, passage in await connection.fetch(statement, *values)
    ]
