"""Memory KG, through @modelcontextprotocol/server-memory. Each of our memories is one entity."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from claude_hooks.providers import http
from claude_hooks.providers.backends import Change, Found, Search, Space, labels
from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.mcp import McpClient
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.terms import STOP_WORDS, is_unspaced, terms_of_token
from claude_hooks.providers.memory.text import plain

TOOLS = ("search_nodes", "create_entities", "delete_entities", "read_graph")
_MOST_WORDS = 6
_WORD = re.compile(r"\w[\w.-]*\w")


class _Entity(msgspec.Struct, rename="camel"):
    name: str
    entity_type: str = ""
    observations: list[str] = []


class _Graph(msgspec.Struct):
    entities: list[_Entity]


class MemoryKg:
    erases = True

    def __init__(self, client: McpClient) -> None:
        self._client = client

    async def connect(self) -> str:
        name = await self._client.connect()
        if missing := [tool for tool in TOOLS if tool not in self._client.tools]:
            raise RefusedError(f"{name} has no tool {missing[0]}")
        return name

    async def store(self, changes: Sequence[Change], space: Space) -> None:
        """Creating an entity that exists is dropped in silence, so an outdated one goes first."""
        wanted, there = [], []
        for change in changes:
            there += (old := await self._holding(change.id))
            if change.memory:
                wanted.append(entity := _entity_of(change.memory))
                entity.observations += old[0].observations[2:] if old else []  # others' additions
        if outdated := [entity.name for entity in there if entity not in wanted]:
            await self._client.call("delete_entities", {"entityNames": outdated})
        if fresh := [entity for entity in wanted if entity not in there]:
            await self._client.call("create_entities", {"entities": fresh})

    async def search(self, search: Search) -> list[Found]:
        """The server matches a whole query as one substring, so each word is sent alone."""
        words = keywords(search.text)
        graphs = await asyncio.gather(*(self._ask("search_nodes", query=word) for word in words))
        return await asyncio.to_thread(_best, dict(zip(words, graphs, strict=True)), search)

    async def everything(self) -> list[Memory]:
        return [memory for entity in await self._ask("read_graph") for memory in _memories(entity)]

    async def close(self) -> None:
        await self._client.close()

    async def _holding(self, memory_id: str) -> list[_Entity]:
        found = await self._ask("search_nodes", query=f'"id": {json.dumps(memory_id)}')
        return [one for one in found if any(m.id == memory_id for m in _memories(one))]

    async def _ask(self, tool: str, **arguments: str) -> list[_Entity]:
        text = "".join(await self._client.call(tool, arguments))
        return http.decoded(text.encode(), _Graph, "the server").entities


def keywords(text: str) -> list[str]:
    """The longest, each cut to what its other forms share."""
    words = []
    for word in _WORD.findall(text.lower()):
        if is_unspaced(word):
            words += [word[at : at + 2] for at in range(0, len(word) - 1, 2)]
        elif word not in STOP_WORDS and len(word) > 2:
            stem = "".join(terms_of_token(word)[:1]).removesuffix("i") if word.isalpha() else word
            words.append(stem if len(stem) > 2 and word.startswith(stem) else word)
    return sorted(dict.fromkeys(words), key=len, reverse=True)[:_MOST_WORDS]


def _best(entities_by_word: dict[str, list[_Entity]], search: Search) -> list[Found]:
    memories: dict[str, Memory] = {}
    scores: Counter[str] = Counter()
    for word, entities in entities_by_word.items():
        holders = [
            memory
            for entity in entities
            for memory in _memories(entity)
            if word in memory.text.lower()
            and (search.projects is None or memory.project in ("", *search.projects))
        ]
        for memory in holders:
            memories[memory.id] = memory
            scores[memory.id] += int(1000 / len(holders) ** 0.5)
    return [Found(memories[one]) for one, _ in scores.most_common(search.limit)]


def _entity_of(memory: Memory) -> _Entity:
    slug = "-".join(re.findall(r"\w+", plain(memory.text)[:200].lower())[:6])[:50]
    name = f"{memory.kind}-{slug}-{memory.id}-{memory.time:%Y-%m-%d}"
    return _Entity(name, memory.kind, [memory.text, json.dumps(labels.label_of(memory))])


def _memories(entity: _Entity) -> list[Memory]:
    """One for an entity of ours, and else one for each observation."""
    with suppress(ValueError, IndexError):
        fields = json.loads(entity.observations[1])
        if isinstance(fields, dict) and labels.is_label(fields):
            return [labels.memory_of(entity.observations[0], fields)]
    whole = labels.memory_of("\n".join(entity.observations), {})
    fields = whole.metadata | {"stored_at": entity.name}
    return [labels.memory_of(f"{entity.name}: {one}", fields) for one in entity.observations]
