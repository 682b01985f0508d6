"""An MCP server's stateless HTTP form: `POST /mcp`, behind a token."""

import asyncio
import hmac
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from aiohttp import web

from . import wire
from .errors import UserError
from .files import read_text, write_atomically
from .paths import State

TOKEN_VARIABLE = "CLAUDE_HOOKS_MCP_TOKEN"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def serve(state: State, answer: Callable[[bytes], object], host: str, port: int) -> int:
    if not 0 <= port <= 65535:
        raise UserError("a port is a number up to 65535")
    token, source = _token(state)

    async def handle(request: web.Request) -> web.Response:
        if not _is_meant_for_us(request, host):
            return web.Response(status=403, text="wrong Host or Origin\n")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        proof = given.strip().encode(errors="replace")
        if scheme.lower() != "bearer" or not hmac.compare_digest(proof, token.encode()):
            return web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})
        reply = await asyncio.to_thread(answer, await request.read())
        return web.json_response(reply) if reply else web.Response(status=202)

    def announce(_: str) -> None:
        print(f"Serving http://{host}:{port}/mcp; the bearer token is in {source}", file=sys.stderr)

    application = web.Application(client_max_size=wire.MAX_PAYLOAD)
    application.add_routes([web.post("/mcp", handle), web.post("/mcp/", handle)])
    web.run_app(application, host=host, port=port, print=announce, access_log=None)
    return 0


def _token(state: State) -> tuple[str, str]:
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return token, TOKEN_VARIABLE
    state.create()
    if not state.mcp_token.exists() or not read_text(state.mcp_token).strip():
        write_atomically(state.mcp_token, secrets.token_urlsafe(32).encode())
    return read_text(state.mcp_token).strip(), str(state.mcp_token)


def _is_meant_for_us(request: web.Request, host: str) -> bool:
    """A web page must not reach us, under its own name or ours."""
    with suppress(ValueError):
        named = urlsplit(f"//{request.host}").hostname
        origin = request.headers.get("Origin")
        own_origin = origin is None or urlsplit(origin).netloc == request.host
        return own_origin and (host not in _LOOPBACK or named in _LOOPBACK)
    return False
