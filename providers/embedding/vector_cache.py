"""An embedder that keeps its latest vectors.

Several features judge the same prompt, and a task's passages come again each time that it grows.
"""

import hashlib
import threading
from collections import OrderedDict

from claude_hooks.providers.embedding import Embedder, Vector

_MOST = 1024


class CachingEmbedder:
    def __init__(self, embedder: Embedder) -> None:
        self.name, self.dimensions = embedder.name, embedder.dimensions
        self._embedder, self._lock = embedder, threading.Lock()
        self._vectors: OrderedDict[tuple[bytes, int], Vector] = OrderedDict()  # holds no text

    def embed(self, text: str, max_tokens: int) -> Vector:
        if (vector := self.known(text, max_tokens)) is not None:
            return vector
        vector = self._embedder.embed(text, max_tokens)
        with self._lock:
            self._vectors[_key(text, max_tokens)] = vector.copy()
            if len(self._vectors) > _MOST:
                self._vectors.popitem(last=False)
        return vector

    def known(self, text: str, max_tokens: int) -> Vector | None:
        """Quick enough for the event loop."""
        key = _key(text, max_tokens)
        with self._lock:
            if key not in self._vectors:
                return None
            self._vectors.move_to_end(key)
            return self._vectors[key].copy()


def _key(text: str, max_tokens: int) -> tuple[bytes, int]:
    return hashlib.sha256(text.encode(errors="replace")).digest(), max_tokens
