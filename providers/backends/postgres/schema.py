"""The tables, all in one schema. In a statement, `$S` stands for it."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from claude_hooks.providers.backends import Space
from claude_hooks.providers.backends.postgres.pool import Connection
from claude_hooks.providers.database import Migration
from claude_hooks.providers.errors import RefusedError

MIGRATIONS = (
    Migration(
        "memories",
        """
        -- One row. `head` numbers the changes, and its row lock puts their commits in that order.
        CREATE TABLE $S.store (identity text NOT NULL, epoch text NOT NULL, head bigint NOT NULL);
        INSERT INTO $S.store VALUES (gen_random_uuid(), gen_random_uuid(), 0);

        -- A memory that is gone keeps its id and number, so that every machine learns of it.
        CREATE TABLE $S.memories (
            id text PRIMARY KEY, number bigint NOT NULL, forgotten boolean NOT NULL DEFAULT false,
            project text, hash bytea, digest bytea, record text, terms tsvector,
            version bigint NOT NULL);
        CREATE INDEX ON $S.memories (number);
        CREATE INDEX ON $S.memories USING gin (terms) WITH (gin_pending_list_limit = 128);
        CREATE TABLE $S.term_counts (token text COLLATE "C" PRIMARY KEY, memories int NOT NULL);
        CREATE TABLE $S.spaces (name text PRIMARY KEY, dimensions int NOT NULL);
        """,
    ),
)
TABLES = ("store", "memories", "term_counts", "spaces")

_OLDEST_PGVECTOR = (0, 8)
_MOST_INDEXED_DIMENSIONS = 4000
_LOCK = 0x636C617564652D68  # any number that is ours alone


class Schema:
    def __init__(self, name: str) -> None:
        self.name = name
        self.quoted = '"{}"'.format(name.replace('"', '""'))

    def __call__(self, statement: str, space: Space | None = None) -> str:
        """`$V` stands for the table of the space's vectors."""
        statement = statement.replace("$V", f"$S.{table_of(space)}") if space else statement
        return statement.replace("$S", self.quoted)

    async def migrate(self, connection: Connection) -> str:
        """Under a lock, since two daemons may start together. Returns pgvector's version."""
        async with connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock($1)", _LOCK)
            version = await _extension(connection)
            await self.create(connection)
        return version

    async def create(self, connection: Connection) -> None:
        """Asked for only if it is missing, so that a role may be given one that it cannot make."""
        if not await connection.fetchval(
            "SELECT 1 FROM pg_namespace WHERE nspname = $1", self.name
        ):
            await connection.execute(self("CREATE SCHEMA $S"))
        if not await connection.fetchval("SELECT to_regclass($1)::oid", self("$S.migrations")):
            await connection.execute(self("CREATE TABLE $S.migrations (name text PRIMARY KEY)"))
        applied = {row[0] for row in await connection.fetch(self("TABLE $S.migrations"))}
        if applied - {migration.name for migration in MIGRATIONS}:
            raise RefusedError("a newer claude-hooks has migrated it; upgrade this machine")
        for migration in (one for one in MIGRATIONS if one.name not in applied):
            await connection.execute(self(migration.script))
            await connection.execute(self("INSERT INTO $S.migrations VALUES ($1)"), migration.name)

    @asynccontextmanager
    async def snapshot(self, connection: Connection) -> AsyncIterator[None]:
        """The lock comes first, since a snapshot from before a restore would see empty tables."""
        async with connection.transaction(isolation="repeatable_read", readonly=True):
            await connection.execute(self("LOCK $S.store IN ACCESS SHARE MODE"))
            yield

    async def spaces(self, connection: Connection) -> list[Space]:
        return [Space(*row) for row in await connection.fetch(self("TABLE $S.spaces ORDER BY 1"))]

    async def add_space(self, connection: Connection, space: Space) -> None:
        """Each model's vectors have a table of their own. The caller holds the store's lock."""
        await connection.execute(
            self(
                f"""CREATE TABLE $V (id text REFERENCES $S.memories ON DELETE CASCADE,
                    passage int, project text NOT NULL,
                    embedding halfvec({int(space.dimensions)}) NOT NULL, PRIMARY KEY (id, passage));
                CREATE INDEX ON $V (project)""",
                space,
            )
        )

    async def index_space(self, connection: Connection, space: Space) -> None:
        if space.dimensions <= _MOST_INDEXED_DIMENSIONS:
            await connection.execute(
                self("CREATE INDEX ON $V USING hnsw (embedding halfvec_ip_ops)", space)
            )


def table_of(space: Space) -> str:
    return f"vectors_{hashlib.sha256(space.name.encode()).hexdigest()[:12]}"


async def _extension(connection: Connection) -> str:
    query = "SELECT extversion FROM pg_extension WHERE extname = 'vector'"
    if not await connection.fetchval(query):
        if not await connection.fetchval(
            "SELECT 1 FROM pg_available_extensions WHERE name='vector'"
        ):
            raise RefusedError("the server lacks pgvector; install that extension there")
        try:
            await connection.execute("CREATE EXTENSION vector")
        except Exception as error:
            if getattr(error, "sqlstate", "") != "42501":
                raise
            raise RefusedError("a superuser must run CREATE EXTENSION vector there") from None
    version: str = await connection.fetchval(query)
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_PGVECTOR:
        raise RefusedError(f"pgvector {version} is too old; 0.8 is needed")
    return version
