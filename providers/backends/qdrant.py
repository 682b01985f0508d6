"""Qdrant, through mcp-server-qdrant, which can add and find but not remove."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from claude_hooks.providers.backends import Change, Found, Search, Space, labels
from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.mcp import McpClient
from claude_hooks.providers.memory.records import Memory

TOOLS = FIND, STORE = "qdrant-find", "qdrant-store"
_OPENING, _MIDDLE, _CLOSING = "<entry><content>", "</content><metadata>", "</metadata></entry>"


class Qdrant:
    erases = False

    def __init__(self, client: McpClient, collection: str) -> None:
        self._client, self._collection = client, collection

    async def connect(self) -> str:
        name = await self._client.connect()
        if FIND not in self._client.tools:
            raise RefusedError(f"{name} has no tool {FIND}")
        return name

    async def store(self, changes: Sequence[Change], space: Space) -> None:
        if STORE not in self._client.tools:
            raise RefusedError("the server is read-only; set store_mode to off")
        for memory in (change.memory for change in changes if change.memory):
            # The server makes up ids, so only looking first keeps a retry from storing it twice.
            there = await self._find(memory.text)
            if not any((one.text, one.project) == (memory.text, memory.project) for one in there):
                await self._call(STORE, information=memory.text, metadata=labels.label_of(memory))

    async def search(self, search: Search) -> list[Found]:
        """It takes no limit or filter, so other projects can crowd this one out."""
        return [Found(memory) for memory in await self._find(search.text)]

    async def close(self) -> None:
        await self._client.close()

    async def _find(self, text: str) -> list[Memory]:
        return list(parse(await self._call(FIND, query=text)))

    async def _call(self, tool: str, **arguments: Any) -> list[str]:
        """A server with a collection of its own refuses to be told one."""
        if "collection_name" in self._client.tools.get(tool, {}).get("properties", {}):
            arguments["collection_name"] = self._collection
        return await self._client.call(tool, arguments)


def parse(blocks: list[str]) -> Iterator[Memory]:
    """One block with a JSON array of entries, or in older versions a block for each."""
    entries: Any = blocks
    with suppress(ValueError):
        entries = json.loads(blocks[0]) if len(blocks) == 1 else blocks
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, str) and entry.startswith(_OPENING) and entry.endswith(_CLOSING):
            yield labels.memory_of(*_divided(entry[len(_OPENING) : -len(_CLOSING)]))


def _divided(entry: str) -> tuple[str, dict[str, Any]]:
    """Nothing is escaped, so the text and the metadata may both hold the tags between them."""
    at = len(entry)
    while (at := entry.rfind(_MIDDLE, 0, at)) >= 0:
        with suppress(ValueError):
            if isinstance(fields := json.loads(entry[at + len(_MIDDLE) :] or "{}"), dict):
                return entry[:at], fields
    return entry, {}
