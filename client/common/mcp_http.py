"""An MCP server's stateless HTTP form: `POST /mcp`, behind a token."""

import asyncio
import os
import secrets
import sys
from collections.abc import Callable

from aiohttp import web

from claude_hooks.client import wire
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import read_text, write_atomically
from claude_hooks.client.common.http_guard import refusal
from claude_hooks.client.common.paths import State

TOKEN_VARIABLE = "CLAUDE_HOOKS_MCP_TOKEN"


def serve(state: State, answer: Callable[[bytes], object], host: str, port: int) -> int:
    if not 0 <= port <= 65535:
        raise UserError("a port is a number up to 65535")
    token, source = _token(state)

    async def handle(request: web.Request) -> web.Response:
        if (refused := refusal(request, host, token)) is not None:
            return refused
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
