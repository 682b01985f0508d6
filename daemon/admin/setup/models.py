"""Setting up the embedder, its fallback, a chat model and HyDE."""

import asyncio
from contextlib import aclosing
from functools import partial

from claude_hooks.client import rpc
from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.admin.setup.dialogue import Dialogue
from claude_hooks.daemon.models import downloads, files
from claude_hooks.daemon.models.addresses import Address
from claude_hooks.daemon.models.config import (
    AnthropicConfig,
    ChatConfig,
    OllamaConfig,
    OpenAiConfig,
)
from claude_hooks.daemon.models.embedding.samples import PROBES
from claude_hooks.daemon.models.embedding.spaces import PROBE_TOKENS, same_space
from claude_hooks.daemon.models.embedding_config import EmbeddingConfig
from claude_hooks.daemon.models.servers import openai_client
from claude_hooks.providers import llamafile
from claude_hooks.providers.embedding import remote
from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.memory.vectors import Matrix
from claude_hooks.providers.ollama import Ollama

_SECONDS = 120
_EMBEDDERS = {
    "builtin": "small, English, needs nothing",
    "ollama": "a model in Ollama",
    "openai_compatible": "any server with /v1/embeddings",
    "llamafile": "a GGUF model that we run and stop for you",
}


async def choose_embedder(dialogue: Dialogue) -> None:
    current = dialogue.host.config[EmbeddingConfig]
    kind = await dialogue.choose("Which embedder?", _EMBEDDERS, current.primary)
    steps = {"ollama": _ollama, "openai_compatible": _openai, "llamafile": _llamafile}
    prints = None
    if (
        kind in steps
        and (prints := await dialogue.until_it_works(partial(steps[kind], dialogue))) is None
    ):
        return
    if kind != current.primary:
        dialogue.save({"embedding.primary": kind, "embedding.fallback": "none"})

    async def fall_back() -> None:
        assert prints is not None
        if not same_space(prints, await _llamafile(dialogue)):
            raise RefusedError("that file is not the model that Ollama runs; their vectors differ")
        dialogue.save({"embedding.fallback": "llamafile"})

    question = "Have llamafile stand in while Ollama is down? It needs a GGUF of the same model."
    if kind == "ollama":
        had_one = dialogue.host.config[EmbeddingConfig].fallback != "none"
        if await dialogue.caller.confirm(question, default=had_one):
            await dialogue.until_it_works(fall_back)
        else:
            dialogue.save({"embedding.fallback": "none"})


async def _ollama(dialogue: Dialogue) -> Matrix:
    current = dialogue.host.config[OllamaConfig]
    url = await dialogue.ask("Ollama's address", current.embedding_url or current.url)
    server = Ollama(url)
    async with aclosing(server.http):
        await asyncio.wait_for(server.version(), _SECONDS)
        model = await dialogue.ask("The embedding model", current.embedding_model)
        await _offer_pull(dialogue, server, model)
        await remote.check_ollama_model(server, model)
        prints = await _tried(dialogue, partial(remote.call_ollama, server, model))
    address = "ollama.embedding_url" if current.embedding_url else "ollama.url"
    dialogue.save({address: url, "ollama.embedding_model": model})
    return prints


async def _offer_pull(dialogue: Dialogue, server: Ollama, model: str) -> None:
    missing = await asyncio.wait_for(server.show(model), _SECONDS) is None
    if missing and await dialogue.caller.confirm(f"Ollama lacks {model}. Pull it?", default=True):
        await server.pull(model, partial(dialogue.caller.progress, model))


async def _openai(dialogue: Dialogue) -> Matrix:
    current = dialogue.host.config[OpenAiConfig]
    apart = current.embedding_url or _chats_with(dialogue, "openai")
    url, key = await _openai_server(dialogue, "embedding_" if apart else "")
    model = await dialogue.ask("The embedding model", current.embedding_model)
    dialogue.save({"openai_compatible.embedding_model": model})
    async with aclosing(openai_client(url, key)) as client:
        return await _tried(dialogue, partial(remote.call_openai, client, model))


def _chats_with(dialogue: Dialogue, scheme: str) -> bool:
    return dialogue.host.config[ChatConfig].model.startswith(f"{scheme}://")


async def _openai_server(dialogue: Dialogue, prefix: str) -> tuple[str, str]:
    """`prefix` chooses between the embedder's own keys and the common ones."""
    current = dialogue.host.config[OpenAiConfig]
    own = prefix and current.embedding_url
    before = (
        (current.embedding_url, current.embedding_api_key)
        if own
        else (current.url, current.api_key)
    )
    url = await dialogue.ask("The API's address", before[0])
    key = await dialogue.ask("Its key, if any", before[1] if url == before[0] else "", secret=True)
    _save_openai_server(dialogue, prefix, url, key)
    return url, key


def _save_openai_server(dialogue: Dialogue, prefix: str, url: str, key: str) -> None:
    table = f"openai_compatible.{prefix}"
    dialogue.save({f"{table}url": url, f"{table}api_key": dialogue.hidden(f"{table}api_key", key)})


def _leave_embedder_be(dialogue: Dialogue, scheme: str) -> None:
    """The chat model's address is about to be set, and the embedder may have shared it."""
    config = dialogue.host.config
    kinds = config[EmbeddingConfig].primary, config[EmbeddingConfig].fallback
    ollama, openai = config[OllamaConfig], config[OpenAiConfig]
    if scheme == "ollama" and "ollama" in kinds and not ollama.embedding_url:
        dialogue.save({"ollama.embedding_url": ollama.url})
    if scheme == "openai" and "openai_compatible" in kinds and not openai.embedding_url:
        _save_openai_server(dialogue, "embedding_", openai.url, openai.api_key)


async def _llamafile(dialogue: Dialogue) -> Matrix:
    host, caller = dialogue.host, dialogue.caller
    for key, what, program in (
        ("binary", "A llamafile or llama-server", True),
        ("embedding_model", "A GGUF embedding model", False),
    ):
        launch = files.launch_of(host, files.EMBEDDING)
        known = launch.binary if program else launch.gguf
        answer = await dialogue.ask(
            f"{what}: its path, or `pull`", str(known) if known.exists() else "pull"
        )
        if answer == "pull":
            dialogue.save({f"llamafile.{key}": ""})
            file = files.engine_file(host) if program else files.model_file(host, files.EMBEDDING)
            try:
                await dialogue.say(
                    await downloads.pull(host, caller, file, program=program, yes=False)
                )
            except UserError as error:
                raise RefusedError(str(error)) from None
        elif not caller.path(answer).is_file():
            raise RefusedError(f"there is no file {answer}")
        elif caller.path(answer) != known:
            dialogue.save({f"llamafile.{key}": str(caller.path(answer))})
    if fault := llamafile.fault_in(launch := files.launch_of(host, files.EMBEDDING)):
        raise RefusedError(fault)
    server = await llamafile.start(launch, gpu=False)
    try:
        return await _tried(dialogue, partial(remote.call_openai, server.http, launch.gguf.stem))
    finally:
        await server.stop()


async def _tried(dialogue: Dialogue, call: remote.Call) -> Matrix:
    prints = await asyncio.wait_for(remote.embed(call, PROBES, PROBE_TOKENS), _SECONDS)
    await dialogue.say(f"It works, with {prints.shape[1]} dimensions.")
    return prints


async def choose_chat_model(dialogue: Dialogue) -> None:
    if not await dialogue.caller.confirm("\nSet a chat model? Only HyDE needs one.", default=False):
        return
    await dialogue.say(
        "Name it as ollama://NAME, openai://NAME, anthropic://NAME, claude://haiku (your Claude"
        " Code login) or llamafile://LABEL (see `claude-hooks models add`). It is asked one"
        " short question."
    )
    question = "Turn on HyDE? Each prompt then waits up to 3 s for that model, to find more."
    working = await dialogue.until_it_works(partial(_chat_model, dialogue))
    if working and await dialogue.caller.confirm(question, default=False):
        dialogue.save({"hyde.enabled": True})


async def _chat_model(dialogue: Dialogue) -> bool:
    host = dialogue.host
    address = Address.of(await dialogue.ask("The model", host.config[ChatConfig].model))
    _leave_embedder_be(dialogue, address.scheme)
    if address.scheme == "ollama":
        server = Ollama(
            url := await dialogue.ask("Ollama's address", host.config[OllamaConfig].url)
        )
        async with aclosing(server.http):
            await _offer_pull(dialogue, server, address.model)
        dialogue.save({"ollama.url": url})
    elif address.scheme == "openai":
        await _openai_server(dialogue, "")
    elif address.scheme == "anthropic":
        key = await dialogue.ask("The API key", host.config[AnthropicConfig].api_key, secret=True)
        dialogue.save({"anthropic.api_key": dialogue.hidden("anthropic_api_key", key)})
    # Through the daemon, so that the call is in the ledger like any other.
    asked = {"text": "Say hello.", "model": [str(address)], "max_tokens": 16}
    try:
        answer = await asyncio.to_thread(rpc.call, host.state, rpc.request("chat", asked))
    except UserError as error:
        raise RefusedError(str(error)) from None
    await dialogue.say(f"It answers: {' '.join(answer['result']['text'].split())}")
    dialogue.save({"chat.model": str(address)})
    return True
