"""Requests and notifications, both ways, with a language server's process."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from claude_hooks.providers.child import Child
from claude_hooks.providers.errors import ProviderError, RefusedError, UnreachableError
from claude_hooks.providers.lsp import framing
from claude_hooks.providers.lsp.framing import Json

_TRY_AGAIN = (-32800, -32801, -32802)  # cancelled by either side, or the content has changed


class LspConnection:
    def __init__(self, child: Child, hear: Callable[[str, Any], Any]) -> None:
        """`hear` gets the server's notifications and requests, and answers the latter."""
        self.child, self._hear = child, hear
        self._ids = itertools.count(1)
        self._waiting: dict[object, asyncio.Future[Json]] = {}
        self._reader = asyncio.create_task(self._read())

    def notify(self, method: str, parameters: Any) -> None:
        self.child.write(framing.encode({"method": method, "params": parameters}))

    async def request(self, method: str, parameters: Any) -> Any:
        while error := (response := await self._exchange(method, parameters)).get("error"):
            error = error if isinstance(error, dict) else {"message": error}
            if error.get("code") not in _TRY_AGAIN:
                raise RefusedError(f"{method} failed: {str(error.get('message'))[:200]}")
            await asyncio.sleep(0.05)
        return response.get("result")

    async def unless_ended(self, awaited: "asyncio.Future[Any]", seconds: float | None) -> None:
        await asyncio.wait(
            [awaited, self._reader], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
        )
        if self._reader.done() and not awaited.done():
            await self.child.stop()
            raise UnreachableError(f"it ended with {self.child.last_words}")

    async def close(self) -> None:
        await self.child.stop()
        self._reader.cancel()

    async def _exchange(self, method: str, parameters: Any) -> Json:
        number = next(self._ids)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self.child.write(framing.encode({"id": number, "method": method, "params": parameters}))
            await self.unless_ended(answer, None)
            response: Json = answer.result()
            return response
        except asyncio.CancelledError:
            self.notify("$/cancelRequest", {"id": number})
            raise
        finally:
            del self._waiting[number]

    async def _read(self) -> None:
        decoder = framing.Decoder()
        with suppress(ProviderError):
            async for chunk in self.child.output():
                for message in decoder.feed(chunk):
                    with suppress(LookupError, TypeError, AttributeError, ValueError):  # malformed
                        self._take(message)

    def _take(self, message: Json) -> None:
        if "method" in message:
            result = self._hear(message["method"], message.get("params"))
            if "id" in message:
                self.child.write(framing.encode({"id": message["id"], "result": result}))
        elif not (answer := self._waiting[message["id"]]).done():
            answer.set_result(message)
