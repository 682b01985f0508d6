"""A short answer from a chat model, for features that can do without one."""

import asyncio
from contextlib import suppress
from typing import TypeVar

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.chat import Chat, ChatOptions
from claude_hooks.daemon.models.config import ChatConfig
from claude_hooks.providers.chat import Message, Request
from claude_hooks.providers.errors import ProviderError

T = TypeVar("T")

NONE = "none"

_SECONDS = 60


class OptionalModel:
    def __init__(self, runtime: Runtime, feature: str, model: str) -> None:
        self._runtime, self._feature = runtime, feature
        self._own = [model] if model not in ("", NONE) else []
        self.exists = bool(self._own or (not model and runtime.config[ChatConfig].model))

    def declare(self) -> None:
        self._runtime.service(Chat).declare(self._feature, self._own)

    async def ask(self, instructions: str, text: str, shape: type[T]) -> T | None:
        """None if there is no model or it fails, which raises a problem of its own."""
        request = Request([Message("user", text)], instructions, max_tokens=300)
        chat_options = ChatOptions(self._feature, background=True, models=self._own, retries=1)
        if self.exists:
            with suppress(ProviderError, TimeoutError):
                asking = self._runtime.service(Chat).ask(request, chat_options, shape)
                value: T | None = (await asyncio.wait_for(asking, _SECONDS)).value
                return value
        return None
