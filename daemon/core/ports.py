"""An HTTP port of a feature's, which follows the config."""

import asyncio
import importlib
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically

if TYPE_CHECKING:
    from aiohttp import web


class Port:
    cancels = False  # a handler, when its client leaves

    def __init__(self) -> None:
        self.address: tuple[str, int] | None = None
        self._runner: web.AppRunner | None = None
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
        from aiohttp import web

        await self.close()
        runner = web.AppRunner(
            application(), access_log=None, shutdown_timeout=1, handler_cancellation=self.cancels
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            await runner.cleanup()
            raise UserError(cannot_listen(host, port, error)) from None
        self.address, self._runner = (host, port), runner

    async def close(self) -> None:
        runner, self._runner, self.address = self._runner, None, None
        if runner:
            await runner.cleanup()


def cannot_listen(host: str, port: int, error: OSError) -> str:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
    return f"it cannot listen on {host}:{port} ({cause})"


def local_url(host: str, port: int) -> str:
    """By which this machine reaches what listens there."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def token_in(file: Path) -> str:
    """It is made at its first use."""
    with suppress(OSError):
        if token := file.read_text("ascii", "ignore").strip():
            return token
    write_atomically(file, (token := secrets.token_urlsafe(32)).encode())
    return token
