"""Embedding over HTTP: Ollama's API, and OpenAI's, which llama-server and others serve too."""

from collections.abc import Awaitable, Callable, Sequence

import msgspec

from claude_hooks.providers.errors import ProviderError, RefusedError
from claude_hooks.providers.http import Http
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory.vectors import Matrix
from claude_hooks.providers.ollama import Ollama

Call = Callable[[list[str]], Awaitable[list[list[float]]]]

_MOST_DIMENSIONS = 8192  # sqlite-vec's limit
# Servers give any of these for one text that is too long, or that a filter dislikes.
_ABOUT_THE_INPUT = (400, 403, 413, 422, 500)
_CONTROL = "a short and harmless text"
_SHORTENINGS = 3
# Room for any passage. Left to itself, Ollama may set aside memory for 32,000 tokens.
_OLLAMA_CONTEXT = 1024


class _Row(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _OpenAiReply(msgspec.Struct):
    data: list[_Row]


class _OllamaReply(msgspec.Struct):
    embeddings: list[list[float]]


async def call_openai(client: Http, model: str, texts: list[str]) -> list[list[float]]:
    reply = await client.json("POST", "/embeddings", {"model": model, "input": texts}, _OpenAiReply)
    return [row.embedding for row in sorted(reply.data, key=lambda row: row.index)]


async def call_ollama(server: Ollama, model: str, texts: list[str]) -> list[list[float]]:
    body: dict[str, object] = {"model": model, "input": texts, "keep_alive": server.keep_alive}
    body["options"] = {"num_ctx": _OLLAMA_CONTEXT}
    return (await server.http.json("POST", "/api/embed", body, _OllamaReply)).embeddings


async def check_ollama_model(server: Ollama, model: str) -> None:
    """A chat model would answer with vectors too, and poor ones."""
    shown = await server.show(model)
    if shown is None:
        raise RefusedError(f"Ollama lacks {model} until you run `ollama pull {model}`", 404)
    if "embedding" not in shown.get("capabilities", ["embedding"]):
        raise RefusedError(f"{model} is not an embedding model")


async def embed(call: Call, texts: Sequence[str], max_tokens: int) -> Matrix:
    """Unit vectors for the start of each text, and zeros for one that the model will not take."""
    cut = [fitted(text, max_tokens) for text in texts]
    if (matrix := await _try(call, cut)) is not None:
        return matrix
    control = await _vectors(call, [_CONTROL])  # if this fails too, the texts are not to blame
    return np.concatenate([await _ever_shorter(call, text, control) for text in cut])


def fitted(text: str, max_tokens: int) -> str:
    """Cut by a guess at its tokens, since each model counts them differently. Never empty."""
    quarters = 4 * max_tokens
    text = text.strip()[:quarters].encode(errors="replace").decode()
    for at, letter in enumerate(text):
        quarters -= 1 if letter == " " or (letter.isascii() and letter.isalpha()) else 3
        if quarters < 0:
            return text[:at]
    return text or "-"


async def _ever_shorter(call: Call, text: str, control: Matrix) -> Matrix:
    for halvings in range(_SHORTENINGS + 1):
        if (vector := await _try(call, [text[: max(len(text) >> halvings, 1)]])) is not None:
            return vector
        await _vectors(call, [_CONTROL])
    return np.zeros_like(control)


async def _try(call: Call, texts: list[str]) -> Matrix | None:
    try:
        return await _vectors(call, texts)
    except ProviderError as error:
        if error.status not in _ABOUT_THE_INPUT:
            raise
    return None


async def _vectors(call: Call, texts: list[str]) -> Matrix:
    rows = await call(texts)
    if len(rows) != len(texts) or len({len(row) for row in rows}) != 1:
        raise RefusedError(f"it gave {len(rows)} vectors for {len(texts)} texts, or uneven ones")
    matrix = np.array(rows, np.float32)
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()) or matrix.shape[1] > _MOST_DIMENSIONS:
        raise RefusedError("its vectors are zero, not finite or over 8,192 dimensions long", 422)
    unit: Matrix = matrix / lengths
    return unit
