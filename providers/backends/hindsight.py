"""Hindsight, which is given a summary of each session and draws its own facts from them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate, count
from urllib.parse import quote

import msgspec

from claude_hooks.providers.backends import Change, Found, Search, Space, labels
from claude_hooks.providers.errors import RefusedError, UnreachableError
from claude_hooks.providers.http import Http, bearer
from claude_hooks.providers.memory.records import Memory

_TAG = "project:"
_QUERY_TOKENS = 450  # it refuses over 500
_CONTEXT = "A session with Claude Code"
_PAGE = 100


class _Fact(msgspec.Struct):
    text: str
    tags: list[str] | None = None
    document_id: str | None = None
    mentioned_at: str | None = None


class _Recalled(msgspec.Struct):
    results: list[_Fact]


class _Operation(msgspec.Struct):
    id: str
    status: str


class _Operations(msgspec.Struct):
    operations: list[_Operation]


class _Submitted(msgspec.Struct):
    task_payload: object = None


class Hindsight:
    erases = True

    def __init__(self, url: str, api_key: str, bank: str) -> None:
        self._http = Http(url, bearer(api_key))
        self._bank, self._path = bank, f"/v1/default/banks/{quote(bank, safe='')}"
        self._documents_by_operation: dict[str, set[str]] = {}

    async def connect(self) -> str:
        """With no fields, this creates the bank or leaves it as it is."""
        await self._http.json("PUT", self._path, {}, object)
        return f"bank {self._bank} at {self._http.place}"

    async def store(self, changes: Sequence[Change], space: Space) -> None:
        await self._clear_operations({change.id for change in changes})
        for change in changes:
            if change.memory:
                await self._retain(change.memory)
            else:
                await self._delete(f"documents/{quote(change.id, safe='')}")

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

    async def _retain(self, memory: Memory) -> None:
        """One document a request, so that each can be cancelled by itself."""
        item = {
            "content": memory.text,
            "context": _CONTEXT,
            "document_id": memory.id,  # retaining it again replaces it
            "timestamp": memory.time.isoformat(),
            "tags": [_TAG + memory.project],
        }
        body = {"items": [item], "async": True}  # extracting facts takes its model minutes
        await self._http.json("POST", f"{self._path}/memories", body, object)

    async def _clear_operations(self, changing: set[str]) -> None:
        """A retain's record keeps its text for good, and one that waits would bring it back."""
        for operation in await self._retains():
            documents = await self._documents_in(operation)
            is_outdated = not documents.isdisjoint(changing)
            if is_outdated and operation.status == "pending" and documents <= changing:
                await self._delete(f"operations/{operation.id}")  # cancels it
            elif is_outdated and operation.status in ("pending", "processing"):
                raise UnreachableError("it is still reading an earlier text of a session")
            if is_outdated or (documents and operation.status == "completed"):
                await self._delete(f"operations/{operation.id}/delete")
                del self._documents_by_operation[operation.id]

    async def _retains(self) -> list[_Operation]:
        found: dict[str, _Operation] = {}  # a new one shifts the pages, which then overlap
        for offset in count(0, _PAGE):
            path = f"{self._path}/operations?type=retain&limit={_PAGE}&offset={offset}"
            page = (await self._http.json("GET", path, None, _Operations)).operations
            known = len(found)
            found |= {one.id: one for one in page}
            if len(page) < _PAGE or len(found) == known:
                break
        return list(found.values())

    async def _documents_in(self, operation: _Operation) -> set[str]:
        """Ours only: other tools may share the bank."""
        if operation.id not in self._documents_by_operation:
            path = f"{self._path}/operations/{operation.id}?include_payload=true"
            payload = (await self._http.json("GET", path, None, _Submitted)).task_payload
            self._documents_by_operation[operation.id] = set(_our_documents(payload))
        return self._documents_by_operation[operation.id]

    async def _delete(self, path: str) -> None:
        try:
            await self._http.json("DELETE", f"{self._path}/{path}", None, object)
        except RefusedError as error:
            if error.status != 404:
                raise


def _our_documents(payload: object) -> Iterator[str]:
    """At any depth, since the payload's layout is not documented."""
    if isinstance(payload, dict):
        if payload.get("context") == _CONTEXT:
            yield str(payload.get("document_id"))
        payload = list(payload.values())
    for part in payload if isinstance(payload, list) else ():
        yield from _our_documents(part)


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
