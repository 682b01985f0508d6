"""A stream whose sink is a MongoDB."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from claude_hooks.daemon.core.installation.extras import Extra
from claude_hooks.daemon.telemetry.streams.stream import Item, Stream
from claude_hooks.providers.errors import UnreachableError

if TYPE_CHECKING:
    from claude_hooks.providers.sinks.mongo import Mongo

PYMONGO = Extra("mongo", "pymongo")


class MongoStream(Stream[Item]):
    keeps_content = True
    _client: "Mongo | None" = None

    @property
    @abstractmethod
    def address(self) -> str:
        """Its URI."""

    @property
    def place(self) -> str:
        return self.address.rpartition("@")[2].split("://")[-1].partition("/")[0].partition("?")[0]

    @property
    def client(self) -> "Mongo":
        if self._client is None:
            raise UnreachableError("it is not connected")
        return self._client

    async def connect(self) -> None:
        await PYMONGO.load()
        from claude_hooks.providers.sinks.mongo import Mongo

        self._client = Mongo(self.address)
        await self._client.connect()

    async def disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()
