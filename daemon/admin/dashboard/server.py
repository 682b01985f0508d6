"""The routes. The page runs a few of the daemon's commands, and has no logic of its own here."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.http_guard import is_meant_for_us, refusal
from claude_hooks.daemon.admin.dashboard import commands
from claude_hooks.daemon.admin.dashboard.access import Access
from claude_hooks.daemon.admin.dashboard.demand import Demand
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import decode

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_PAGE = Path(__file__).with_name("page")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _Call(msgspec.Struct):
    command: str
    arguments: dict[str, Any] = {}


class _Text(msgspec.Struct):
    text: str


def application(runtime: Runtime, host: str) -> web.Application:
    access = runtime.service(Access)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        is_open = not request.path.startswith("/api/") and is_meant_for_us(request, host)
        if not is_open and (refused := refusal(request, host, access.token())) is not None:
            return refused
        try:
            response = await handler(request)
        except (UserError, ValueError) as error:
            response = _json({"error": str(error)}, 400)
        response.headers.update(_HEADERS)
        return response

    async def page(request: web.Request) -> web.Response:
        path = _PAGE / request.match_info.get("name", "index.html")
        if not path.is_file():
            raise web.HTTPNotFound
        return web.Response(
            body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8"
        )

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="OK\n")

    async def sign_in(request: web.Request) -> web.Response:
        token = access.redeem(await request.text())
        return _json({"token": token}, 200 if token else 401)

    async def proof(request: web.Request) -> web.Response:
        return web.Response(text=access.proof(request.query.get("challenge", "")))

    async def command(request: web.Request) -> web.Response:
        call = decode(await request.read(), _Call)
        if call.command not in commands.FOR_THE_PAGE:
            raise UserError("the dashboard does not run that command")
        runtime.service(Demand).renew()
        return _json(await commands.run(runtime, call.command, call.arguments))

    async def document(request: web.Request) -> web.Response:
        return _json(
            await asyncio.to_thread(_document_of, decode(await request.read(), _Text).text)
        )

    async def figures(request: web.Request) -> web.Response:
        arguments = {"name": request.match_info["name"], "query": dict(request.query)}
        answer = await commands.run(runtime, "predecessor route", arguments)
        if answer.result is None:
            raise web.HTTPNotFound
        return _json(answer.result)

    served = web.Application(middlewares=[guard])
    served.add_routes(
        [
            web.get("/", page),
            web.get(r"/{name:(?:\w+/)?\w+\.(?:css|js|svg)}", page),
            web.get("/healthz", healthz),
            web.post("/sign-in", sign_in),
            web.get("/proof", proof),
            web.post("/api/command", command),
            web.post("/api/document", document),
            web.get(r"/api/{name:\w+}.json", figures),
        ]
    )
    return served


def _document_of(text: str) -> Any:
    from claude_hooks.daemon.admin.dashboard.markdown import document_of

    return document_of(text)


def _json(value: Any, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(value), status=status, content_type="application/json"
    )
