"""What Ollama's embedder, chat models and set-up share."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from claude_hooks.providers import http
from claude_hooks.providers.errors import RefusedError, UnreachableError

Json = dict[str, Any]


class Ollama:
    def __init__(self, url: str, keep_alive: str = "5m") -> None:
        """The URL may be written as OLLAMA_HOST is, or name one of the routes."""
        url = re.sub(r"/(api(/\w+)?|v1)?/?$", "", url.strip())
        self.http = http.Http(url if "://" in url else f"http://{url}")
        # As a string, it needs a unit.
        self.keep_alive = int(keep_alive) if re.fullmatch(r"-?\d+", keep_alive) else keep_alive

    async def version(self) -> str:
        return str((await self.http.json("GET", "/api/version", None, Json)).get("version"))

    async def show(self, model: str) -> Json | None:
        """None if it has not been pulled."""
        try:
            return await self.http.json("POST", "/api/show", {"model": model}, Json)
        except RefusedError as error:
            if error.status == 404:
                return None
            raise

    async def pull(
        self, model: str, on_progress: Callable[[int, int | None], Awaitable[None]]
    ) -> None:
        status = ""
        async for step in self.stream("/api/pull", {"model": model}):
            status = step.get("status", "")
            if step.get("total"):
                await on_progress(step.get("completed") or 0, step["total"])
        if status != "success":
            raise UnreachableError(f"{self.http.place} broke off the pull")

    async def stream(self, path: str, body: Json) -> AsyncIterator[Json]:
        async with self.http.open("POST", path, body) as response:
            async for line in http.lines(response.content.iter_any()):
                chunk = http.decoded(line.strip() or b"{}", Json, self.http.place)
                if chunk.get("error"):
                    raise UnreachableError(f"{self.http.place} said: {http.error_text(chunk)}")
                yield chunk
