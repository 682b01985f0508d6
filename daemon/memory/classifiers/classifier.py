"""Putting sentences to the heads that `training/sentences.py` fits."""

from collections.abc import Sequence
from functools import cache

from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.weights import Head, Weights, read_head
from claude_hooks.daemon.memory.text.sentences import MAX_TOKENS, rows_of
from claude_hooks.daemon.models.embedding.service import Embedding
from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory.vectors import Matrix

_shipped = cache(read_head)


class Classifier:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def vectors(self, sentences: Sequence[str]) -> Matrix:
        """Raises UnavailableError while the built-in model is missing.

        Capture waits for some of these, so they cannot go to the background thread, which a busy
        machine starves. They go one by one, so that a prompt waits for one sentence at most.
        """
        return await self._runtime.service(Embedding).builtin_vectors(sentences, MAX_TOKENS)

    async def log_odds(self, name: str, sentences: Sequence[str]) -> NDArray[dtypes.float64]:
        """By their wording alone while the model is missing."""
        try:
            vectors = await self.vectors(sentences) if sentences else None
        except UnavailableError:
            vectors = None
        return self._runtime.service(Weights).head(name).log_odds(rows_of(sentences, vectors))

    async def finds(self, name: str, sentences: Sequence[str]) -> bool:
        """In any of them. Only the one that is likeliest by its wording is embedded."""
        chosen = likeliest(self._runtime.service(Weights).head(name), sentences, 1)
        return bool((await self.log_odds(name, chosen) > 0).any())


def likeliest(head: Head, sentences: Sequence[str], most: int) -> list[str]:
    """By their wording, and in their order."""
    odds = head.log_odds(rows_of(sentences, None))
    return [sentences[at] for at in sorted(np.argsort(-odds, kind="stable")[:most])]


def by_wording(name: str, sentences: Sequence[str], *, at_least_one: bool = False) -> list[str]:
    """Those that the head finds, for a caller that cannot wait for vectors."""
    odds = _shipped(name).log_odds(rows_of(sentences, None))
    found = [sentence for sentence, one in zip(sentences, odds, strict=True) if one > 0]
    return found or likeliest(_shipped(name), sentences, int(at_least_one))
