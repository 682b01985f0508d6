"""Starting and stopping an HTTP server, for the daemon's ports, the proxy and MCP over HTTP."""

import os
from typing import Any

from aiohttp import web


class HttpServer:
    def __init__(self, application: web.Application, **options: Any) -> None:
        """`options` are those of aiohttp's `AppRunner`."""
        # No access log, since a request can hold a token.
        options = {"access_log": None, "shutdown_timeout": 1} | options
        self._runner = web.AppRunner(application, **options)

    async def listen(self, host: str, port: int) -> None:
        """In place of any earlier address. Raises OSError, worded for the user."""
        if self._runner.server is None:
            await self._runner.setup()
        await self.stop_listening()
        try:
            await web.TCPSite(self._runner, host, port, backlog=1024).start()
        except OSError as error:
            await self.stop_listening()
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise OSError(f"it cannot listen on {host}:{port} ({cause})") from None

    async def stop_listening(self) -> None:
        """Requests that are under way go on."""
        for site in self._runner.sites:
            await site.stop()

    async def close(self) -> None:
        await self._runner.cleanup()
