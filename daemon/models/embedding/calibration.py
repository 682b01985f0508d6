"""Bringing any model's cosines onto one scale, on which the gate is fitted.

Many models put all texts in one narrow cone, where even unrelated ones score 0.8. So part of the
mean vector is taken from each, and cosines are then multiplied by a factor. The two amounts are
chosen to give the sample pairs the scale's averages.
"""

import msgspec

from claude_hooks.providers.errors import RefusedError
from claude_hooks.providers.lazy_numpy import np
from claude_hooks.providers.memory.vectors import Matrix

# The scale is that of all-MiniLM-L6-v2: these are its mean cosines on the sample pairs.
RELATED, UNRELATED = 0.404, 0.063
_LEAST_RANKED_FIRST = 0.3
_TRANSLATED_SHARE = 0.7


class UnusableModelError(RefusedError):
    """Trying again would change nothing."""


class Calibration(msgspec.Struct, frozen=True):
    query_centre: list[float] = []
    document_centre: list[float] = []
    scale: float = 1
    multilingual: bool = False


def centred(vectors: Matrix, centre: Matrix) -> Matrix:
    if not len(centre):
        return vectors
    moved = (vectors - centre) * vectors.any(axis=-1, keepdims=True)  # zeros stand for no vector
    unit: Matrix = moved / np.maximum(np.linalg.norm(moved, axis=-1, keepdims=True), 1e-6)
    return unit


def averages(queries: Matrix, documents: Matrix) -> tuple[float, float]:
    """Of the pairs, and of all other combinations."""
    cosines = queries @ documents.T
    paired = np.eye(len(queries), len(documents), dtype=np.bool_)
    return float(cosines[paired].mean()), float(cosines[~paired].mean())


def fit(queries: Matrix, documents: Matrix, translated: Matrix) -> Calibration:
    query_mean, document_mean = queries.mean(axis=0), documents.mean(axis=0)
    low, high = 0.0, 1.0
    for _ in range(16):
        share = (low + high) / 2
        asked = centred(queries, share * query_mean)
        stored = centred(documents, share * document_mean)
        related, unrelated = averages(asked, stored)
        low, high = (share, high) if unrelated / UNRELATED > related / RELATED else (low, share)
    first = (asked @ stored.T).argmax(axis=1) == np.arange(len(asked))
    if first.mean() < _LEAST_RANKED_FIRST or related <= 0:
        raise UnusableModelError("its vectors do not tell related texts from unrelated ones")
    abroad, abroad_unrelated = averages(centred(translated, share * query_mean), stored)
    at_home, _ = averages(asked[: len(translated)], stored)
    return Calibration(
        (share * query_mean).tolist(),
        (share * document_mean).tolist(),
        RELATED / related,
        abroad - abroad_unrelated >= _TRANSLATED_SHARE * (at_home - unrelated),
    )
