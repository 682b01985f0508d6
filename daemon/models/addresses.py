"""From a chat model's address, such as `llamafile://small`, to the model."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.config import ClaudeCliConfig, OllamaConfig, OpenAiConfig
from claude_hooks.daemon.models.engines import Engines
from claude_hooks.daemon.models.files import EMBEDDING
from claude_hooks.daemon.models.servers import Servers, openai_client
from claude_hooks.providers.chat import ChatModel
from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.http import is_loopback

SCHEMES = ("ollama", "openai", "anthropic", "claude", "llamafile")


class Address(NamedTuple):
    scheme: str
    model: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.model}"

    @classmethod
    def of(cls, text: str) -> "Address":
        """A bare name is Ollama's."""
        scheme, _, model = text.strip().rpartition("://")
        address = cls(scheme.lower() or "ollama", model)
        if address.scheme not in SCHEMES or not model or address == ("llamafile", EMBEDDING):
            forms = ", ".join(f"{one}://NAME" for one in SCHEMES)
            raise RefusedError(f"{text} is no chat model's address; write one of {forms}")
        return address

    def is_free(self, host: Host) -> bool:
        if self.scheme == "openai":
            return is_loopback(openai_client(host.config[OpenAiConfig].url, "").place)
        return self.scheme == "llamafile" or (self.scheme == "ollama" and "cloud" not in self.model)


def claude_program(host: Host) -> str:
    found = shutil.which("claude") or shutil.which("claude", path=Path.home() / ".local/bin")
    if program := host.config[ClaudeCliConfig].program or found:
        return program
    raise RefusedError("Claude Code is not on the daemon's PATH; set claude_cli.program")


@asynccontextmanager
async def opened(runtime: Runtime, address: Address) -> AsyncIterator[ChatModel]:
    # Too slow for every start.
    from claude_hooks.providers.chat.anthropic import AnthropicChat
    from claude_hooks.providers.chat.claude_cli import ClaudeCliChat
    from claude_hooks.providers.chat.ollama import OllamaChat
    from claude_hooks.providers.chat.openai import OpenAiChat

    servers, config, model = runtime.service(Servers), runtime.config, address.model
    if address.scheme == "llamafile":
        async with runtime.service(Engines).client(model) as client:
            yield OpenAiChat(client, model)
    elif address.scheme == "ollama":
        ollama = config[OllamaConfig]
        yield OllamaChat(servers.ollama(ollama.url), model, ollama.num_ctx)
    elif address.scheme == "openai":
        yield OpenAiChat(servers.openai(), model, servers.refused_by(model))
    elif address.scheme == "anthropic":
        yield AnthropicChat(servers.anthropic(), model)
    else:
        yield ClaudeCliChat(claude_program(runtime), config[ClaudeCliConfig].env, model)
