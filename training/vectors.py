"""The built-in model's vectors, kept on disk, since each fold of a benchmark needs the same."""

import functools
import sqlite3

import numpy as np

from claude_hooks.providers.embedding import builtin
from tests.support.isolation import COMPONENTS, shared_model


@functools.cache
def _embedder():
    return builtin.load(shared_model())


@functools.cache
def _cache():
    path = COMPONENTS / "cache" / f"vectors-{_embedder().name}.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    cache = sqlite3.connect(path, timeout=60, isolation_level=None)
    cache.execute("PRAGMA journal_mode = WAL")
    cache.execute("PRAGMA synchronous = OFF")
    cache.execute(
        "CREATE TABLE IF NOT EXISTS vectors (text, tokens, vector, PRIMARY KEY (text, tokens))"
    )
    return cache


def vectors_of(texts, max_tokens):
    """As `Embedding.builtin_vectors` gives them."""
    return np.array([_vector_of(text, max_tokens) for text in texts], np.float32)


def _vector_of(text, max_tokens):
    query = "SELECT vector FROM vectors WHERE text = ? AND tokens = ?"
    if found := _cache().execute(query, (text, max_tokens)).fetchone():
        return np.frombuffer(found[0], np.float32)
    vector = _embedder().embed(text, max_tokens)
    _cache().execute("REPLACE INTO vectors VALUES (?, ?, ?)", (text, max_tokens, vector.tobytes()))
    return vector
