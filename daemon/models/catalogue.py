"""Asking servers which chat models they have, and how much each can hold."""

import asyncio
from contextlib import aclosing, suppress
from typing import Any
from urllib.parse import quote

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import nested
from claude_hooks.daemon.models.addresses import Address
from claude_hooks.daemon.models.config import AnthropicConfig, LlamafileConfig, OllamaConfig
from claude_hooks.daemon.models.servers import Servers
from claude_hooks.providers.errors import ProviderError, RefusedError
from claude_hooks.providers.http import Http

Json = dict[str, Any]

_SECONDS = 5
_CLAUDE_TOKENS = 200_000
# As llama-server, vLLM, OpenRouter, Groq and Mistral name it.
_LENGTHS = ("n_ctx", "max_model_len", "context_length", "context_window", "max_context_length")


async def context_length(runtime: Runtime, address: Address) -> int:
    """0 if the server does not say. Raises a ProviderError if it lacks the model or is away."""
    try:
        found = await asyncio.wait_for(_length(runtime, address), _SECONDS)
    except TimeoutError:
        raise RefusedError("its server gave no answer in time") from None
    return found if isinstance(found, int) and found > 0 else 0


async def offered(runtime: Runtime) -> list[str]:
    """Servers that are away are passed over."""
    servers, config = runtime.service(Servers), runtime.config
    places = [("ollama", servers.ollama(config[OllamaConfig].url).http, "/api/tags")]
    places.append(("openai", servers.openai(), "/models"))
    if config[AnthropicConfig].api_key:
        places.append(("anthropic", servers.anthropic(), "/v1/models?limit=1000"))
    names = [f"llamafile://{label}" for label in config[LlamafileConfig].models]
    for scheme, http, path in places:
        with suppress(ProviderError, TimeoutError):
            listing = await asyncio.wait_for(http.json("GET", path, None, Json), _SECONDS)
            names += [f"{scheme}://{one.get('id') or one.get('name')}" for one in _entries(listing)]
    return names


async def _length(runtime: Runtime, address: Address) -> object:
    servers, (scheme, model) = runtime.service(Servers), address
    if scheme == "ollama":
        if (shown := await servers.ollama(runtime.config[OllamaConfig].url).show(model)) is None:
            raise RefusedError(f"Ollama lacks it; run `ollama pull {model}`")
        facts = shown.get("model_info") or {}
        return next((facts[key] for key in facts if key.endswith(".context_length")), 0)
    if scheme == "openai":
        entries = _entries(await servers.openai().json("GET", "/models", None, Json))
        own = [one for one in entries if one.get("id") == model or len(entries) == 1]
        found = (one.get(name) or nested(one, "meta", name) for one in own for name in _LENGTHS)
        return next(filter(None, found), 0) or await _in_lm_studio(servers.openai(), model)
    if scheme == "anthropic":
        facts = await servers.anthropic().json("GET", f"/v1/models/{quote(model)}", None, Json)
        return facts.get("max_input_tokens") or _CLAUDE_TOKENS
    if scheme == "llamafile":
        return getattr(runtime.config[LlamafileConfig].models.get(model), "ctx", 0)
    return _CLAUDE_TOKENS


async def _in_lm_studio(usual: Http, model: str) -> object:
    """It tells only through an API of its own."""
    with suppress(ProviderError):
        async with aclosing(Http(usual.url.rstrip("/").removesuffix("/v1"), usual.headers)) as own:
            entries = _entries(await own.json("GET", "/api/v0/models", None, Json))
            return next(
                (e.get("loaded_context_length") for e in entries if e.get("id") == model), 0
            )
    return 0


def _entries(listing: Json) -> list[Json]:
    entries = listing.get("data") or listing.get("models")
    return [one for one in entries if isinstance(one, dict)] if isinstance(entries, list) else []
