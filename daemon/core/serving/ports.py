"""An HTTP port of a feature's, which follows the config."""

import asyncio
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from claude_hooks.client.common.errors import UserError

if TYPE_CHECKING:
    from aiohttp import web

    from claude_hooks.client.common.http_server import HttpServer


class Port:
    cancels = False  # a handler, when its client leaves

    def __init__(self) -> None:
        self.address: tuple[str, int] | None = None
        self._server: HttpServer | None = None
        self._opening = asyncio.Lock()

    async def open(
        self, host: str, port: int, application: Callable[[], "web.Application"]
    ) -> None:
        """Does nothing if it is listening there already. Raises UserError."""
        async with self._opening:
            if self.address != (host, port):
                await self._open(host, port, application)

    async def _open(
        self, host: str, port: int, application: Callable[[], "web.Application"]
    ) -> None:
        await asyncio.to_thread(importlib.import_module, "aiohttp.web")  # takes 400 ms
        from claude_hooks.client.common.http_server import HttpServer

        await self.close()
        server = HttpServer(application(), handler_cancellation=self.cancels)
        try:
            await server.listen(host, port)
        except OSError as error:
            await server.close()
            raise UserError(str(error)) from None
        self.address, self._server = (host, port), server

    async def close(self) -> None:
        server, self._server, self.address = self._server, None, None
        if server:
            await server.close()


def local_url(host: str, port: int) -> str:
    """By which this machine reaches what listens there."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
