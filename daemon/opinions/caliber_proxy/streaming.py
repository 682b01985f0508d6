"""Streaming an answer that tool calls and retries may come before."""

import re
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.opinions.caliber_proxy.wire import Completion
from claude_hooks.providers.chat import Json
from claude_hooks.providers.lazy_regex import lazy_regex

_SENTENCES = lazy_regex(r".*(?:\n|[.!?] )", re.DOTALL)


class Streamer:
    """It holds back the first `held` characters, which may yet prove a remark before a call.

    Whole sentences go out, so that their citations can be checked. The response begins with the
    first of them, so that an earlier failure still gets its status.
    """

    def __init__(
        self,
        request: web.Request,
        completion: Completion,
        check: Callable[[str], Awaitable[str]],
        held: int,
    ) -> None:
        headers = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
        self.response = web.StreamResponse(headers=headers)
        self._request, self._completion, self._check, self._held = request, completion, check, held
        self._pending, self._is_flowing = "", False

    async def add(self, text: str) -> None:
        self._pending += text
        if not self._is_flowing and self._pending.lstrip().startswith("<think>"):
            _, ended, rest = self._pending.partition("</think>")
            if not ended:
                return
            self._pending = rest.lstrip()
        may_flow = self._is_flowing or len(self._pending) > self._held
        if may_flow and (whole := _SENTENCES.match(self._pending)):
            self._pending, self._is_flowing = self._pending[whole.end() :], True
            await self._say(whole[0])

    async def before_calls(self) -> None:
        if self._is_flowing:
            await self._say(self._pending + "\n")
        self._pending, self._is_flowing = "", False

    async def after_failure(self, fault: str) -> None:
        if self._is_flowing:  # another try would say it all again
            raise UserError(f"the answer broke off: {fault}")
        self._pending = ""

    async def finish(self, *chunks: Json) -> None:
        await self._say(self._pending)
        for chunk in chunks:
            await self.send(chunk)
        await self.response.write(b"data: [DONE]\n\n")

    async def send(self, event: Json) -> None:
        if not self.response.prepared:
            await self.response.prepare(self._request)
            await self.send(self._completion.chunk({"role": "assistant", "content": ""}))
        await self.response.write(b"data: " + msgspec.json.encode(event) + b"\n\n")

    async def _say(self, text: str) -> None:
        if text:
            await self.send(self._completion.chunk({"content": await self._check(text)}))
