"""A MongoDB client, with errors in one line that holds no password."""

import asyncio
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bson.errors import BSONError
from pymongo import AsyncMongoClient, errors

from claude_hooks.providers.errors import RefusedError, RejectedError, UnreachableError

Document = dict[str, Any]

_MOST_NAME_BYTES = 63
_MILLISECONDS = 5000  # by default it looks for a server for 30 s
# A bad value, a type that does not fit, a duplicate key, a failed validation, too large; or a
# collection or database that cannot be written under that name.
_OF_THE_DOCUMENT = (2, 14, 28, 52, 55, 57, 66, 73, 121, 166, 10334, 11000, 13297, 17419)


def database_name(wanted: str) -> str:
    name = re.sub(r"\W", "_", wanted).encode()
    if len(name) > _MOST_NAME_BYTES:
        name = name[: _MOST_NAME_BYTES - 9] + b"_%08x" % zlib.crc32(name)
    return name.decode(errors="ignore")


class Mongo:
    def __init__(self, uri: str) -> None:
        self._uri = uri.strip()
        self._client: AsyncMongoClient[Document] | None = None
        self._spellings: dict[str, str] = {}  # it refuses names that differ only in case

    async def connect(self) -> None:
        if not self._uri.startswith(("mongodb://", "mongodb+srv://")):
            raise RefusedError("the uri must look like mongodb://USER:PASSWORD@HOST")
        with _translated():
            try:
                client = self._client = await asyncio.to_thread(self._new_client)
            except (ValueError, errors.InvalidURI):  # its text may quote the password
                raise RefusedError("the uri is malformed; percent-encode its password") from None
            try:
                await client.admin.command("ping")
            except errors.PyMongoError:
                await self.close()  # or it would go on knocking twice a second
                raise
            with suppress(errors.OperationFailure):
                self._spellings = {one.lower(): one for one in await client.list_database_names()}

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(TimeoutError, errors.PyMongoError):
                await asyncio.wait_for(client.close(), 1)

    async def upsert(self, database: str, collection: str, key: Document, change: Document) -> None:
        with _translated():
            await self._database(database)[collection].update_one(key, change, upsert=True)

    async def update(
        self, database: str, collection: str, query: Document, change: Document
    ) -> None:
        with _translated():
            await self._database(database)[collection].update_one(query, change)

    async def find(
        self, database: str, collection: str, query: Document, newest_by: str, most: int
    ) -> list[Document]:
        with _translated():
            cursor = self._database(database)[collection].find(query, {"_id": False})
            found: list[Document] = await cursor.sort(newest_by, -1).limit(most).to_list()
            return found

    def _new_client(self) -> AsyncMongoClient[Document]:
        return AsyncMongoClient(
            self._uri,
            appname="claude-hooks",
            serverSelectionTimeoutMS=_MILLISECONDS,
            connectTimeoutMS=_MILLISECONDS,
            socketTimeoutMS=6 * _MILLISECONDS,
            maxPoolSize=2,
        )

    def _database(self, name: str) -> Any:
        if self._client is None:
            raise UnreachableError("it is not connected")
        return self._client[self._spellings.setdefault(name.lower(), name)]


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except errors.OperationFailure as error:
        said = str((error.details or {}).get("errmsg") or error)[:200]
        raise (RejectedError if error.code in _OF_THE_DOCUMENT else RefusedError)(said) from None
    except (BSONError, OverflowError, UnicodeError) as error:
        raise RejectedError(str(error)[:200]) from None
    except errors.PyMongoError as error:
        raise UnreachableError(re.split(r" \(configured|, Timeout:", str(error))[0]) from None
