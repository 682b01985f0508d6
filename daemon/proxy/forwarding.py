"""Passing a request on, and its reply back, unchanged."""

import asyncio
import hmac
import secrets
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

import aiohttp
from aiohttp import web
from yarl import URL

from claude_hooks.client.common.http_guard import is_meant_for_us
from claude_hooks.daemon.proxy import request_facts, stubs
from claude_hooks.daemon.proxy.journal import Exchange, Journal
from claude_hooks.daemon.usage.config import ANTHROPIC, HEALTH_PATH, ProxyConfig
from claude_hooks.daemon.usage.records import ProxyRecord

Headers = list[tuple[str, str]]

_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"}
    | {"te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
)
_ADDED_BY_CLIENT = ("Accept", "Accept-Encoding", "User-Agent", "Content-Type")
_ADDED_BY_SERVER = ("Date", "Server", "Content-Type")
_MOST_COPIED = 64 << 20


class _Relayed(web.StreamResponse):
    own_headers: frozenset[str] = frozenset()


class Forwarder:
    def __init__(
        self, config: Callable[[], ProxyConfig], journal: Journal, health: Callable[[], object]
    ) -> None:
        self.in_flight = 0
        self._config, self._journal, self._health = config, journal, health
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=75),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=_ADDED_BY_CLIENT,
            max_line_size=1 << 16,
            max_field_size=1 << 16,
        )

    def application(self) -> web.Application:
        @web.middleware
        async def every_path(request: web.Request, handler: object) -> web.StreamResponse:
            return await self._serve(request)

        application = web.Application(middlewares=[every_path], client_max_size=_MOST_COPIED + 1)
        application.on_response_prepare.append(_drop_additions)
        return application

    async def close(self) -> None:
        await self._session.close()

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        config, target = self._config(), request.raw_path
        if not is_meant_for_us(request, config.listen_host) or not target.startswith("/"):
            return stubs.error(403, "permission_error", "wrong Host or Origin")
        if config.token:
            given, slash, rest = target[1:].partition("/")
            if not hmac.compare_digest(given.encode(errors="replace"), config.token.encode()):
                return stubs.error(403, "permission_error", "the base URL lacks the right token")
            target = (slash or "/") + rest
        if target == HEALTH_PATH:
            return web.json_response(self._health())
        if target.endswith(
            HEALTH_PATH
        ):  # with a token that is not in force yet, and not upstream's
            return stubs.error(403, "permission_error", "this proxy has no token")
        path, _, query = target.partition("?")
        now, began = datetime.now(UTC).isoformat(timespec="milliseconds"), time.monotonic()
        record = ProxyRecord(
            ts=now, method=request.method, path=path, query=query, id=secrets.token_hex(8)
        )
        headers = _end_to_end(request.raw_headers)
        exchange = Exchange(record, config, _by_name(headers))
        self.in_flight += 1
        try:
            response = await self._answer(request, target, headers, exchange)
            record.status = response.status
            return response
        except (asyncio.CancelledError, ConnectionError):
            record.error = record.error or "client_left"
            raise
        finally:
            self.in_flight -= 1
            record.duration_ms = round(1000 * (time.monotonic() - began))
            self._journal.add(exchange)

    async def _answer(
        self, request: web.Request, target: str, headers: Headers, exchange: Exchange
    ) -> web.StreamResponse:
        config, record = exchange.config, exchange.record
        body: object = request.content if request.body_exists else None
        record.req_bytes = request.content_length
        if record.path.endswith("/v1/messages") and 0 < (record.req_bytes or 0) <= _MOST_COPIED:
            body = exchange.request_body = await request.read()
            if stub := _stub_for(exchange):
                return stub
        url = URL(str(URL(config.upstream or ANTHROPIC)).rstrip("/") + target, encoded=True)
        record.upstream_host = url.host
        try:
            upstream = await self._session.request(
                request.method,
                url.with_user(None) if "authorization" in exchange.request_headers else url,
                headers=headers,
                data=body,
                allow_redirects=False,
                proxy=config.via or None,
                timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=config.stall_seconds),
            )
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            record.error, record.detail = "upstream_failed", type(error).__name__
            status = 504 if isinstance(error, TimeoutError) else 502
            return stubs.error(status, "api_error", f"no answer from {url.host} ({record.detail})")
        async with upstream:  # which closes the connection unless the reply was read to its end
            return await _relay(request, upstream, exchange)


def _stub_for(exchange: Exchange) -> web.Response | None:
    config, record = exchange.config, exchange.record
    is_wanted = (config.block_warmup and b"Warmup" in exchange.request_body) or (
        config.block_sdk_priming and "x-claude-code-agent-id" in exchange.request_headers
    )
    if not is_wanted or not (asked := request_facts.RequestFacts.read(exchange.request_body)):
        return None
    request_facts.describe(record, asked, exchange.request_headers)
    record.warmup_blocked = (config.block_warmup and record.is_warmup) or (
        config.block_sdk_priming and record.is_sdk_priming
    )
    if not record.warmup_blocked:
        return None
    record.id = f"msg_{record.id}"  # so that the transcript's copy is known as the same
    return stubs.empty_reply(asked, record.id)


async def _relay(
    request: web.Request, upstream: aiohttp.ClientResponse, exchange: Exchange
) -> web.StreamResponse:
    record, headers = exchange.record, _end_to_end(upstream.raw_headers)
    record.status, record.resp_bytes = upstream.status, 0
    exchange.reply_headers = _by_name(headers)
    response = _Relayed(status=upstream.status, reason=upstream.reason, headers=headers)
    response.own_headers = frozenset(exchange.reply_headers)
    await response.prepare(request)
    while True:
        try:
            chunk = await upstream.content.readany()
        except (aiohttp.ClientError, TimeoutError) as error:
            record.error, record.detail = "upstream_broke_off", type(error).__name__
            if request.transport:  # with no proper end, so that the client knows it too
                request.transport.close()
            return response
        if not chunk:
            await response.write_eof()
            return response
        await response.write(chunk)
        record.resp_bytes += len(chunk)
        if record.path.endswith("/v1/messages") and record.resp_bytes <= _MOST_COPIED:
            exchange.reply_chunks.append(chunk)


async def _drop_additions(_: web.Request, response: web.StreamResponse) -> None:
    for name in _ADDED_BY_SERVER:
        if isinstance(response, _Relayed) and name.lower() not in response.own_headers:
            response.headers.popall(name, None)


def _end_to_end(raw: Iterable[tuple[bytes, bytes]]) -> Headers:
    headers = [(name.decode(), value.decode(errors="replace")) for name, value in raw]
    listed = _by_name(headers).get("connection", "").lower().replace(",", " ").split()
    return [one for one in headers if one[0].lower() not in _HOP_BY_HOP.union(listed)]


def _by_name(headers: Headers) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in ((name.lower(), value) for name, value in headers):
        found[name] = f"{found[name]},{value}" if name in found else value
    return found
