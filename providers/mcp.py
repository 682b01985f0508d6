"""An MCP client that keeps its session, over stdio or streamable HTTP."""

import asyncio
import itertools
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import msgspec

from claude_hooks.providers import http
from claude_hooks.providers.child import Child
from claude_hooks.providers.errors import ProviderError, RefusedError, UnreachableError

Json = dict[str, Any]

_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "claude-hooks", "version": "1"},
}
# From this version on there is no handshake, and each request says all of that itself.
_STATELESS_VERSION, _META = "2026-07-28", "io.modelcontextprotocol/"
_STATELESS = {
    f"{_META}protocolVersion": _STATELESS_VERSION,
    f"{_META}clientCapabilities": {},
    f"{_META}clientInfo": _HELLO["clientInfo"],
}


class _Transport(Protocol):
    async def exchange(self, message: Json) -> Json:
        """The response, or nothing for a notification."""

    async def close(self) -> None: ...


class _SessionLostError(UnreachableError):
    """The server no longer knows us, and has not acted on the request."""


class McpClient:
    def __init__(
        self, url: str, headers: Mapping[str, str], command: Sequence[str], env: Mapping[str, str]
    ) -> None:
        self.tools: dict[str, Json] = {}  # each one's input schema
        self._url, self._headers, self._command, self._env = url, headers, command, env
        self._transport: _Transport | None = None
        self._connecting = asyncio.Lock()
        self._ids = itertools.count(1)
        self._is_stateless = False

    async def connect(self) -> str:
        """Begins a new session, and returns the server's name."""
        async with self._connecting:
            await self.close()
            transport = await self._open()
            try:
                server = await self._greet(transport)
                self.tools = await self._list_tools(transport)
            except BaseException:
                await transport.close()
                raise
            self._transport = transport
            return str(server.get("name", "an MCP server"))

    async def call(self, tool: str, arguments: Json) -> list[str]:
        """The result's text blocks."""
        try:
            result = await self._call(tool, arguments)
        except _SessionLostError:
            await self.connect()
            result = await self._call(tool, arguments)
        texts = [block["text"] for block in result.get("content") or () if "text" in block]
        if result.get("isError"):
            raise RefusedError(f"{tool} failed: {' '.join(texts)[:200]}")
        return texts

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            await transport.close()

    async def _greet(self, transport: _Transport) -> Json:
        """What the server says of itself. The handshake comes first, since most still want it."""
        self._is_stateless = False
        try:
            hello = await self._request(transport, "initialize", _HELLO)
        except RefusedError as refusal:
            self._is_stateless = True
            try:
                found = await self._request(transport, "server/discover", {})
            except ProviderError:
                raise refusal from None
            return dict((found.get("_meta") or {}).get(f"{_META}serverInfo") or {})
        await transport.exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return dict(hello.get("serverInfo") or {})

    async def _open(self) -> _Transport:
        if self._url:
            return _Streamable(http.Http(self._url, self._headers))
        if not self._command:
            raise RefusedError("neither mcp_url nor command is set")
        return _Stdio(
            await Child.start(self._command, {**os.environ, **self._env}, Path.home(), talks=True)
        )

    async def _call(self, tool: str, arguments: Json) -> Json:
        if self._transport is None:
            raise UnreachableError("the server is not connected")
        parameters = {"name": tool, "arguments": arguments}
        return await self._request(self._transport, "tools/call", parameters)

    async def _list_tools(self, transport: _Transport) -> dict[str, Json]:
        tools: dict[str, Json] = {}
        page: Json = {}
        while True:
            listed = await self._request(transport, "tools/list", page)
            tools |= {one["name"]: one.get("inputSchema", {}) for one in listed.get("tools", ())}
            if not listed.get("nextCursor"):
                return tools
            page = {"cursor": listed["nextCursor"]}

    async def _request(self, transport: _Transport, method: str, parameters: Json) -> Json:
        if self._is_stateless:
            parameters = parameters | {"_meta": _STATELESS}
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": parameters}
        response = await transport.exchange(message)
        if not isinstance(result := response.get("result"), dict):
            raise RefusedError(f"{method} failed: {http.error_text(response)}")
        return result


def _message(data: bytes) -> Json:
    """Servers also print banners, which are no messages."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        message: Json = msgspec.json.decode(data, type=Json)
        return message
    return {}


def _routing(message: Json) -> dict[str, str]:
    """The headers in which a stateless request repeats what it is."""
    parameters = message.get("params", {})
    if "_meta" not in parameters:
        return {}
    headers = {"MCP-Protocol-Version": _STATELESS_VERSION, "Mcp-Method": message["method"]}
    return headers | ({"Mcp-Name": parameters["name"]} if "name" in parameters else {})


class _Stdio:
    def __init__(self, child: Child) -> None:
        self._child = child
        self._waiting: dict[object, asyncio.Future[Json]] = {}
        self._reader = asyncio.create_task(self._read())

    async def exchange(self, message: Json) -> Json:
        self._child.write(msgspec.json.encode(message) + b"\n")
        if "id" not in message:
            return {}
        answer = self._waiting[message["id"]] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([answer, self._reader], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            if message["method"] != "initialize":  # which may not be cancelled
                notice = {"jsonrpc": "2.0", "method": "notifications/cancelled"}
                with suppress(ProviderError, OSError):
                    await self.exchange(notice | {"params": {"requestId": message["id"]}})
            raise
        finally:
            del self._waiting[message["id"]]
        if not answer.done():
            await self._child.stop()
            raise UnreachableError(f"the server ended with {self._child.last_words}")
        response: Json = answer.result()
        return response

    async def close(self) -> None:
        await self._child.stop()
        self._reader.cancel()

    async def _read(self) -> None:
        with suppress(ProviderError):
            async for line in http.lines(self._child.output()):
                message = _message(line)
                if message.get("method") == "ping":
                    pong: Json = {"jsonrpc": "2.0", "id": message.get("id"), "result": {}}
                    self._child.write(msgspec.json.encode(pong) + b"\n")
                elif "method" not in message and isinstance(message.get("id"), int):
                    answer = self._waiting.get(message["id"])
                    if answer and not answer.done():
                        answer.set_result(message)


class _Streamable:
    def __init__(self, client: http.Http) -> None:
        self._http = client
        self._http.headers["Accept"] = "application/json, text/event-stream"

    async def exchange(self, message: Json) -> Json:
        headers = self._http.headers
        try:
            async with self._http.open("POST", "", message, _routing(message)) as response:
                if session := response.headers.get("Mcp-Session-Id"):
                    headers["Mcp-Session-Id"] = session
                if "id" not in message:
                    return {}
                answer = None
                if response.content_type == "text/event-stream":
                    async for data in http.events(response.content.iter_any()):
                        sent = _message(data)
                        if sent.get("id") == message["id"] and "method" not in sent:
                            answer = sent
                            break
                else:
                    answer = _message(await http.whole(response))
        except RefusedError as error:
            if error.status in (400, 404) and "Mcp-Session-Id" in headers:
                raise _SessionLostError(str(error)) from None
            raise
        if not answer:
            raise UnreachableError(f"{self._http.place} gave no MCP response")
        if version := (answer.get("result") or {}).get("protocolVersion"):
            headers["MCP-Protocol-Version"] = str(version)
        return answer

    async def close(self) -> None:
        with suppress(ProviderError, TimeoutError):
            if "Mcp-Session-Id" in self._http.headers:
                async with asyncio.timeout(0.5), self._http.open("DELETE"):
                    pass
        await self._http.aclose()
