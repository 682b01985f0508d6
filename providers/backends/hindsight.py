"""Hindsight, which is given a summary of each session and draws its own facts from them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate
from urllib.parse import quote

import msgspec

from claude_hooks.providers.backends import Change, Found, Search, Space, labels
from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.http import Http, bearer
from claude_hooks.providers.memory.records import Memory

_TAG = "project:"
_QUERY_TOKENS = 450  # it refuses over 500


class _Fact(msgspec.Struct):
    text: str
    tags: list[str] | None = None
    document_id: str | None = None
    mentioned_at: str | None = None


class _Recalled(msgspec.Struct):
    results: list[_Fact]


class Hindsight:
    erases = True

    def __init__(self, url: str, api_key: str, bank: str) -> None:
        self._http = Http(url, bearer(api_key))
        self._bank, self._path = bank, f"/v1/default/banks/{quote(bank, safe='')}"

    async def connect(self) -> str:
        """With no fields, this creates the bank or leaves it as it is."""
        await self._http.json("PUT", self._path, {}, object)
        return f"bank {self._bank} at {self._http.place}"

    async def store(self, changes: Sequence[Change], space: Space) -> None:
        for change in changes:
            if change.memory is None:
                await self._delete(change.id)
        items = [
            {
                "content": memory.text,
                "context": "A session with Claude Code",
                "document_id": memory.id,  # retaining it again replaces it
                "timestamp": memory.time.isoformat(),
                "tags": [_TAG + memory.project],
            }
            for change in changes
            if (memory := change.memory)
        ]
        if items:
            body = {"items": items, "async": True}  # extracting facts takes its model minutes
            await self._http.json("POST", f"{self._path}/memories", body, object)

    async def search(self, search: Search) -> list[Found]:
        """Untagged facts, such as another tool's, match any tags."""
        tags = search.projects and [_TAG + project for project in search.projects]
        body = {"query": _beginning(search.text), "budget": "low", "max_tokens": 1024}
        recalled = await self._http.json(
            "POST", f"{self._path}/memories/recall", body | {"tags": tags}, _Recalled
        )
        return [Found(_memory_of(fact)) for fact in recalled.results[: search.limit]]

    async def close(self) -> None:
        await self._http.aclose()

    async def _delete(self, document: str) -> None:
        try:
            path = f"{self._path}/documents/{quote(document, safe='')}"
            await self._http.json("DELETE", path, None, object)
        except RefusedError as error:
            if error.status != 404:
                raise


def _memory_of(fact: _Fact) -> Memory:
    memory = labels.memory_of(fact.text, {})
    projects = (tag.removeprefix(_TAG) for tag in fact.tags or () if tag.startswith(_TAG))
    memory.project, memory.session = next(projects, ""), fact.document_id
    with suppress(ValueError):
        memory.time = datetime.fromisoformat(fact.mentioned_at or "").astimezone(UTC)
    return memory


def _beginning(text: str) -> str:
    """At worst, a token is four letters, or any other byte."""
    costs = accumulate(
        0.25 if c.isascii() and (c.isalpha() or c == " ") else len(c.encode(errors="replace"))
        for c in text[:1000]
    )
    return text[: sum(cost <= _QUERY_TOKENS for cost in costs)]
