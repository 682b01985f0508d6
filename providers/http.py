"""The one HTTP client: kept connections, errors in one line, and streams by line or event."""

import asyncio
import importlib
import ipaddress
import os
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar
from urllib.parse import urljoin, urlsplit

import msgspec

from claude_hooks.providers import routes
from claude_hooks.providers.errors import RefusedError, UnreachableError
from claude_hooks.providers.lazy_regex import lazy_regex

if TYPE_CHECKING:
    import aiohttp

T = TypeVar("T")

MOST_BYTES = 64 << 20
# llama-server drops an idle connection after five seconds. A distant one is dear to make again.
_NEAR_KEEP_ALIVE, _FAR_KEEP_ALIVE = 4, 300
_SECRET_HEADER = lazy_regex("auth|key|token", re.IGNORECASE)
_PASSING = (408, 409, 425, 429)


class ErrorFields(TypedDict):
    """Those of a ProviderError that an answer's body gives."""

    code: str
    parameter: str


class Http:
    def __init__(self, url: str, headers: Mapping[str, str] | None = None) -> None:
        self.url = url
        self.headers = dict(headers or {})
        self.env: Mapping[str, str] = os.environ  # names the proxy and certificates
        self._session: aiohttp.ClientSession | None = None

    @property
    def place(self) -> str:
        """For messages: without credentials or path, either of which may be secret."""
        return self.url.split("://", 1)[-1].partition("/")[0].rpartition("@")[2] or "the address"

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def json(self, method: str, path: str, body: Any, kind: type[T]) -> T:
        async with self.open(method, path, body) as response:
            return decoded(await whole(response), kind, self.place)

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str = "",
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        *,
        anywhere: bool = False,
    ) -> AsyncIterator["aiohttp.ClientResponse"]:
        """The caller sets the time limit. Only `anywhere` follows a redirect to another host."""
        session = await self._opened()
        import aiohttp

        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        sent = {**self.headers, **(headers or {})}
        sent |= {"Content-Type": "application/json"} if data else {}
        url = self.url.rstrip("/") + path if path else self.url
        if "Authorization" in sent and "@" in url.split("://", 1)[-1].partition("/")[0]:
            raise RefusedError(f"{self.place} has both a key and a password in its URL; drop one")
        proxy = None
        if not is_loopback(self.place):
            proxy = routes.proxy_for(url.partition("://")[0], self.place, self.env)
        via = proxy.url if proxy else None
        try:
            for _ in range(3):
                send = partial(session.request, method, url, data=data, headers=sent, proxy=via)
                try:
                    response = await send(allow_redirects=anywhere)
                except (aiohttp.ServerDisconnectedError, ConnectionResetError):
                    response = await send(allow_redirects=anywhere)  # a kept one had gone stale
                async with response:
                    moved = urljoin(url, response.headers.get("Location", ""))
                    if response.status in (307, 308) and urlsplit(moved)[:2] == urlsplit(url)[:2]:
                        self.url = self.url if path else moved
                        url = moved
                        continue
                    if response.status >= 300:
                        await self._fail(response)
                    yield response
                    return
        except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
            raise RefusedError(f"{self.place} is no http:// or https:// address") from None
        except aiohttp.ClientConnectorError as error:
            refused = isinstance(error.os_error, ConnectionRefusedError)
            cause = "connection refused" if refused else error.os_error
            is_proxy = proxy and isinstance(error, aiohttp.ClientProxyConnectionError)
            whom = proxy if is_proxy else self.place
            raise UnreachableError(f"cannot connect to {whom} ({cause})") from None
        except aiohttp.ClientHttpProxyError as error:
            raise UnreachableError(
                f"{proxy or 'the proxy'} does not lead to {self.place} (it answered {error.status})"
            ) from None
        except aiohttp.ClientError as error:
            cause = type(error).__name__  # its text may hold the URL
            raise UnreachableError(f"the connection to {self.place} broke ({cause})") from None
        raise RefusedError(f"{self.place} redirects in a circle")

    async def _opened(self) -> "aiohttp.ClientSession":
        if self._session and not self._session.closed:
            return self._session
        await asyncio.to_thread(importlib.import_module, "aiohttp")  # takes 400 ms
        tls = await asyncio.to_thread(routes.tls_context, self.env)
        import aiohttp

        if self._session is None or self._session.closed:  # another task may have made it meanwhile
            near = is_loopback(self.place)
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    keepalive_timeout=_NEAR_KEEP_ALIVE if near else _FAR_KEEP_ALIVE, ssl=tls
                ),
                timeout=aiohttp.ClientTimeout(sock_connect=10),
                trust_env=not near,
            )
        return self._session

    async def _fail(self, response: "aiohttp.ClientResponse") -> None:
        status, body = response.status, await response.content.read(4096)
        for name, value in self.headers.items():  # a server may echo a key that it refuses
            if _SECRET_HEADER.search(name) and (key := value.rpartition(" ")[2]):
                body = body.replace(key.encode(), b"[REDACTED]") if len(key) > 4 else body
        said = error_text(body)
        passing = status in _PASSING or (status >= 500 and status != 501)
        raise (UnreachableError if passing else RefusedError)(
            f"{self.place} answered {status}: {said or response.reason}",
            status,
            retry_after(response.headers.get("Retry-After", "")),
            **error_fields(body),
        )


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key.strip()}"} if key else {}


def is_loopback(place: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(f"//{place}").hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def retry_after(header: str) -> float | None:
    """It holds seconds or a date."""
    from email.utils import parsedate_to_datetime  # not at the daemon's start

    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None


def error_text(body: Any) -> str:
    """The message in any of the usual shapes of an error."""
    body = _error_body(body)
    while isinstance(body, dict) and (names := body.keys() & {"error", "message", "detail"}):
        body = body[min(names)]
    return str(body or "")[:200]


def error_fields(body: Any) -> ErrorFields:
    """OpenAI names a fault in `code`. llama-server has a number there, and the name in `type`."""
    body = _error_body(body)
    error = body.get("error", body) if isinstance(body, dict) else None
    fields = error.items() if isinstance(error, dict) else ()
    named = {name: value for name, value in fields if isinstance(value, str)}
    return {"code": named.get("code") or named.get("type", ""), "parameter": named.get("param", "")}


def _error_body(body: Any) -> Any:
    if isinstance(body, bytes):
        try:
            body = msgspec.json.decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError):
            body = body.decode(errors="replace")
    return body[0] if isinstance(body, list) and len(body) == 1 else body  # as Gemini's is


def decoded(data: bytes, kind: type[T], place: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RefusedError(f"{place} gave an answer of another kind ({error})") from None


async def whole(response: "aiohttp.ClientResponse") -> bytes:
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        _check_size(data)
    return bytes(data)


async def lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    pending = bytearray()
    async for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(pending + end).removesuffix(b"\r")
            pending.clear()
        pending += rest
        _check_size(pending)
    if pending:
        yield bytes(pending)


async def events(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each server-sent event."""
    data: list[bytes] = []
    async for line in lines(chunks):
        if line.startswith(b"data:"):
            data.append(line[5:].removeprefix(b" "))
        elif not line:
            if any(data):
                yield b"\n".join(data)
            data = []
    if any(data):
        yield b"\n".join(data)


def _check_size(data: bytearray) -> None:
    if len(data) > MOST_BYTES:
        raise RefusedError("the answer is over the limit of 64 MiB")
