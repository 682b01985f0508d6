"""Kept connections to the model servers that the config names."""

import re
from collections.abc import Mapping
from functools import cached_property

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.config import AnthropicConfig, OllamaConfig, OpenAiConfig
from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.http import Http, bearer, is_loopback
from claude_hooks.providers.ollama import Ollama


def openai_client(url: str, key: str) -> Http:
    """The URL may name one of the routes, as the predecessor's did."""
    return Http(re.sub(r"/(embeddings|chat/completions)/?$", "", url.strip()), bearer(key))


class Servers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._kept: dict[object, Http] = {}
        self._refused: dict[tuple[str, str], set[str]] = {}
        runtime.on_exit.push_async_callback(self._close)

    def ollama(self, url: str) -> Ollama:
        server = Ollama(url, self._runtime.config[OllamaConfig].keep_alive)
        server.http = self._shared(server.http)
        return server

    def openai(self) -> Http:
        config = self._runtime.config[OpenAiConfig]
        return self._shared(openai_client(config.url, config.api_key))

    def refused_by(self, model: str) -> set[str]:
        """The parameters that this model of `openai()` objects to, so that each is tried once."""
        return self._refused.setdefault((self._runtime.config[OpenAiConfig].url, model), set())

    def openai_embedder(self, url: str) -> Http:
        """The key goes only to the address that it is set for, not to a previous model's."""
        config = self._runtime.config[OpenAiConfig]
        current = url == (config.embedding_url or config.url)
        return self._shared(openai_client(url, config.key_for_embedding if current else ""))

    def anthropic(self) -> Http:
        from claude_hooks.providers.chat import anthropic  # too slow for every start

        config = self._runtime.config[AnthropicConfig]
        if not config.api_key:
            raise RefusedError("anthropic.api_key is not set; claude:// uses your login instead")
        return self._shared(Http(config.url, anthropic.headers(config.api_key)))

    def _shared(self, client: Http) -> Http:
        if not is_loopback(client.place):
            client.env = self._bridged_env
        return self._kept.setdefault((client.url, *client.headers.items()), client)

    @cached_property
    def _bridged_env(self) -> Mapping[str, str]:
        """aiohttp speaks no SOCKS. A bridge's port opens only once a remote server is wanted."""
        from claude_hooks.client.setup.socks_bridge import Bridges  # not at the daemon's start

        return self._runtime.on_exit.enter_context(Bridges()).env

    async def _close(self) -> None:
        for client in self._kept.values():
            await client.aclose()
