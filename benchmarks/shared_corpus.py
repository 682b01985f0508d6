"""A large shared store in PostgreSQL: what one machine has sent, multiplied by the server itself.

Sending a million memories one batch at a time would take hours, most of them in the HNSW index.
"""

from benchmarks import corpus
from benchmarks.scaffolding import import_rows
from claude_hooks.providers.backends import Space
from claude_hooks.providers.backends.postgres.schema import Schema
from claude_hooks.providers.embedding import builtin
from tests.support.servers import sql

SCHEMA, SPACE = Schema("claude_hooks"), Space(builtin.NAME, builtin.DIMENSIONS)
SETTINGS = ("shared_buffers=2GB", "maintenance_work_mem=4GB", "max_wal_size=8GB", "fsync=on")

_NOISES = 10_007  # a prime, so that no two copies of a passage get the same
# Uniform noise with the deviation of `corpus.copies`, and as there a word of its own for each copy.
_MULTIPLY = """
    CREATE TEMP TABLE seeds AS SELECT row_number() OVER () - 1 AS seed, * FROM $S.memories;
    CREATE TEMP TABLE seed_vectors AS SELECT seed, $V.* FROM $V JOIN seeds USING (id);
    CREATE TEMP TABLE noises AS SELECT which, array_agg((random() - 0.5) * 0.07)::halfvec AS noise
        FROM generate_series(0, {noises} - 1) AS which, generate_series(1, {dimensions}) GROUP BY 1;
    CREATE TEMP TABLE copies AS SELECT copy, copy % {seeds} AS seed, 'c' || copy AS name
        FROM generate_series({seeds} + 1, {size}) AS copy;
    ANALYZE seeds, seed_vectors, noises, copies;
    INSERT INTO $S.memories
        SELECT name, copy, false, project, decode(md5(name), 'hex'), digest,
            replace(replace(record, '"id":"' || id, '"id":"' || name),
                '\\nref', '\\n' || name || ' ref'),
            terms || array_to_tsvector(ARRAY[name || right((tsvector_to_array(terms))[1], 7)]), 1
        FROM copies JOIN seeds USING (seed);
    INSERT INTO $V SELECT name, passage, project, l2_normalize(embedding + noise)
        FROM copies JOIN seed_vectors USING (seed)
        JOIN noises ON which = (copy + passage) % {noises};
    UPDATE $S.term_counts SET memories = memories * ({size} / {seeds});
    UPDATE $S.store SET head = {size}"""


def ask(dsn, statement):
    return sql(dsn, SCHEMA(statement, SPACE))


def join(user, dsn, **providers):
    shared = {"enabled": True, "dsn": dsn, "canary_hours": 0}
    user.use(memory={"backups_kept": 0}, providers={"pgvector": shared, **providers})


def fill(user, project, dsn, seeds, size):
    join(user, dsn)
    import_rows(user, project, corpus.copies(seeds, 0, len(seeds)))
    user.use(memory={"backups_kept": 0})
    user.settle()
    slow = "FROM pg_indexes WHERE indexdef ~ 'USING (hnsw|gin)' AND schemaname = 'claude_hooks'"
    definitions = ask(dsn, f"SELECT indexdef {slow} ORDER BY indexname")
    for name in ask(dsn, f"SELECT indexname {slow}"):
        ask(dsn, f"DROP INDEX $S.{name}")
    (count,) = ask(dsn, "SELECT head FROM $S.store")
    ask(dsn, _MULTIPLY.format(seeds=count, size=size, noises=_NOISES, dimensions=SPACE.dimensions))
    for statement in (*definitions, "VACUUM ANALYZE", "CHECKPOINT"):
        sql(dsn, statement)
