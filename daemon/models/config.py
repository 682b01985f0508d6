"""The tables that say where models run."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from claude_hooks.daemon.core.config import Schema, Table

SHA256 = "^([0-9a-fA-F]{64})?$"
LABEL = "^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
Checksum = Annotated[str, Meta(pattern=SHA256, description="Its SHA-256; `pull` pins one.")]
Key = Annotated[str, Meta(description="Its key, best written as ${NAME}.")]
OwnUrl = Annotated[str, Meta(description="For embeddings, if another server makes them.")]
Price = Annotated[float, Meta(ge=0)]


class OllamaConfig(Table, frozen=True):
    url: Annotated[str, Meta(description="Where Ollama listens.")] = "http://localhost:11434"
    embedding_model: Annotated[str, Meta(description="The model that embeds.")] = (
        "qwen3-embedding:0.6b"
    )
    embedding_url: OwnUrl = ""
    keep_alive: Annotated[str, Meta(description="How long Ollama keeps a model loaded.")] = "30m"
    num_ctx: Annotated[int, Meta(ge=256, description="A chat model's context length.")] = 16384


class OpenAiConfig(Table, frozen=True):
    url: Annotated[str, Meta(description="The API's base, with any /v1.")] = (
        "http://localhost:1234/v1"
    )
    api_key: Key = ""
    embedding_model: Annotated[str, Meta(description="The model that embeds.")] = (
        "text-embedding-3-small"
    )
    embedding_url: OwnUrl = ""
    embedding_api_key: Annotated[str, Meta(description="That other server's key.")] = ""

    @property
    def key_for_embedding(self) -> str:
        return self.embedding_api_key if self.embedding_url else self.api_key


class AnthropicConfig(Table, frozen=True):
    url: Annotated[str, Meta(description="The API's base.")] = "https://api.anthropic.com"
    api_key: Key = ""


class ClaudeCliConfig(Table, frozen=True):
    program: Annotated[str, Meta(description="Claude Code, if it is not on the PATH.")] = ""
    env: Annotated[dict[str, str], Meta(description="Variables for it, such as a proxy.")] = {}


class LocalModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    gguf: str  # a path or a URL
    sha256: Checksum = ""
    ctx: Annotated[int, Meta(ge=64)] = 8192
    port: Annotated[int, Meta(ge=0, le=65535)] = 0
    idle: Annotated[float, Meta(ge=0, le=1e7)] | None = None


class LlamafileConfig(Table, frozen=True):
    binary: Annotated[
        str, Meta(description="A llamafile or llama-server; else the one pulled, or on the PATH.")
    ] = ""
    binary_url: Annotated[str, Meta(description="Where `pull` gets the engine.")] = (
        "https://github.com/mozilla-ai/llamafile/releases/download/0.10.6/llamafile-0.10.6"
    )
    binary_sha256: Checksum = ""
    embedding_model: Annotated[str, Meta(description="A GGUF file; else the one pulled.")] = ""
    embedding_url: Annotated[str, Meta(description="Where `pull` gets that file.")] = (
        "https://huggingface.co/Qwen/Qwen3-Embedding-0.6B-GGUF/resolve/main/"
        "Qwen3-Embedding-0.6B-Q8_0.gguf"
    )
    embedding_sha256: Checksum = ""
    idle_seconds: Annotated[
        float, Meta(ge=0, le=10**7, description="An idle engine then stops; 0 for never.")
    ] = 300
    gpu: Annotated[Literal["auto", "off"], Meta(description="Whether to try the GPU.")] = "auto"
    threads: Annotated[int, Meta(ge=0, description="For each engine; 0 lets it choose.")] = 0
    max_chat_models: Annotated[int, Meta(ge=1, description="How many may run at once.")] = 2
    models: Annotated[
        dict[Annotated[str, Meta(pattern=LABEL)], LocalModel],
        Meta(description="Chat models by label; see `claude-hooks models add`."),
    ] = {}

    def idle_seconds_of(self, label: str) -> float:
        own = self.models[label].idle if label in self.models else None
        return self.idle_seconds if own is None else own


class ChatConfig(Table, frozen=True):
    model: Annotated[str, Meta(description="The chat model of any feature that names none.")] = ""
    fallbacks: Annotated[tuple[str, ...], Meta(description="Tried in turn when it fails.")] = ()
    retries: Annotated[int, Meta(ge=0, le=10, description="Further tries of each model.")] = 2
    stall_seconds: Annotated[
        float, Meta(gt=0, description="A model that is silent this long has failed.")
    ] = 120
    daily_background_tokens: Annotated[
        int, Meta(ge=0, description="Work that you did not ask for then stops until midnight.")
    ] = 1_000_000
    daily_background_dollars: Annotated[
        float, Meta(ge=0, description="The same, for calls whose price is known.")
    ] = 1.0
    prices: Annotated[
        dict[str, tuple[Price, Price]],
        Meta(description="By model: dollars for a million tokens in, and out."),
    ] = {}


TABLES: Schema = {
    "chat": ChatConfig,
    "ollama": OllamaConfig,
    "openai_compatible": OpenAiConfig,
    "anthropic": AnthropicConfig,
    "claude_cli": ClaudeCliConfig,
    "llamafile": LlamafileConfig,
}
