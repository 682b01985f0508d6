"""Turning text into vectors."""

from typing import Protocol

from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.lazy_numpy import NDArray, dtypes

Vector = NDArray[dtypes.float32]

MOST_CHARS_PER_TOKEN = 12  # spares a tokenizer text that would be cut off anyway


class ModelError(RefusedError):
    """A model's files are missing, altered or unusable."""


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Names the vector space: vectors are comparable exactly when their names are equal."""

    @property
    def dimensions(self) -> int: ...

    def embed(self, text: str, max_tokens: int) -> Vector:
        """A unit vector for the start of `text`. Blocks, and may be called from several threads."""
