"""Backups of the schema: a zip of each table in COPY's text format, so no pg_dump is needed."""

import asyncio
import zipfile
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from claude_hooks.providers.backends import Space
from claude_hooks.providers.backends.postgres.pool import Connection
from claude_hooks.providers.backends.postgres.schema import MIGRATIONS, TABLES, Schema, table_of
from claude_hooks.providers.errors import RefusedError

_MANIFEST = "manifest.json"
_CHUNK = 1 << 20
_COUNT = "SELECT count(*) FROM $S.memories WHERE record NOTNULL AND number > 0"


class Manifest(msgspec.Struct):
    migrations: list[str]
    spaces: list[Space]
    rows: dict[str, int]  # by table
    memories: int


async def take(connection: Connection, schema: Schema, target: Path) -> Manifest:
    """From one snapshot. `target` appears only once it is whole."""
    part = target.with_name(f".{target.name}.partial")
    try:
        part.touch(0o600)
        with zipfile.ZipFile(part, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            async with schema.snapshot(connection):
                spaces, rows = await schema.spaces(connection), {}
                for table in (*TABLES, *map(table_of, spaces)):
                    with archive.open(table, "w", force_zip64=True) as member:
                        status = await connection.copy_from_table(
                            table, schema_name=schema.name, output=partial(_write, member)
                        )
                    rows[table] = int(status.split()[-1])
                names = [migration.name for migration in MIGRATIONS]
                manifest = Manifest(names, spaces, rows, await count(connection, schema))
            archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
        part.replace(target)
    finally:
        part.unlink(missing_ok=True)
    return manifest


async def restore(connection: Connection, schema: Schema, source: Path, *, index: bool) -> Manifest:
    """Replaces all that the schema holds, within the caller's transaction."""
    with _opened(source) as archive:
        manifest = msgspec.json.decode(archive.read(_MANIFEST), type=Manifest)
        if manifest.migrations != [migration.name for migration in MIGRATIONS]:
            raise RefusedError(f"a newer claude-hooks made {source}; install that version")
        await connection.execute(schema("LOCK $S.store"))
        for space in await schema.spaces(connection):
            await connection.execute(schema("DROP TABLE $V", space))
        for table in TABLES:
            await connection.execute(schema(f"TRUNCATE $S.{table}"))
        for space in manifest.spaces:
            await schema.add_space(connection, space)
        for table in (*TABLES, *map(table_of, manifest.spaces)):
            with archive.open(table) as member:
                status = await connection.copy_to_table(
                    table, schema_name=schema.name, source=_chunks(member)
                )
            if int(status.split()[-1]) != manifest.rows[table]:
                raise RefusedError(f"{source} is damaged: rows of {table} are missing")
    for space in manifest.spaces if index else ():
        await schema.index_space(connection, space)
    # So that each machine compares all that it has, and sends again what is newer.
    await connection.execute(schema("UPDATE $S.store SET epoch = gen_random_uuid()"))
    await connection.execute("SELECT pg_notify($1, '')", schema.name)
    return manifest


async def count(connection: Connection, schema: Schema) -> int:
    return int(await connection.fetchval(schema(_COUNT)))


@contextmanager
def _opened(source: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(source) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, msgspec.DecodeError):
        raise RefusedError(f"{source} is damaged, or no backup of pgvector's") from None


async def _write(member: IO[bytes], data: bytes) -> None:
    await asyncio.to_thread(member.write, data)


async def _chunks(member: IO[bytes]) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(member.read, _CHUNK):
        yield chunk
