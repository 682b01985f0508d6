"""An MCP server's stateless HTTP form: `POST /mcp`, behind a token."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from claude_hooks.client import wire
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.http_guard import refusal
from claude_hooks.client.common.http_server import HttpServer
from claude_hooks.client.common.paths import State
from claude_hooks.client.common.tokens import token_in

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

    async def run() -> None:
        application = web.Application(client_max_size=wire.MAX_PAYLOAD)
        application.add_routes([web.post("/mcp", handle), web.post("/mcp/", handle)])
        server = HttpServer(application, handle_signals=True, shutdown_timeout=60)
        try:
            await server.listen(host, port)
            url = f"http://{host}:{port}/mcp"
            print(f"Serving {url}; the bearer token is in {source}", file=sys.stderr)
            await asyncio.Event().wait()
        finally:
            await server.close()

    with suppress(web.GracefulExit, KeyboardInterrupt):  # a signal is how it is meant to end
        asyncio.run(run())
    return 0


def _token(state: State) -> tuple[str, str]:
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return token, TOKEN_VARIABLE
    state.create()
    return token_in(state.mcp_token), str(state.mcp_token)
