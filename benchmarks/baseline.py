"""Plain score fusion over whole texts: the best baseline of the evaluation data's README."""

import hashlib
import math
import re
from collections import Counter

import numpy as np

from claude_hooks.providers.embedding.onnx import OnnxEmbedder
from claude_hooks.providers.memory.terms import STOP_WORDS
from tests.support.isolation import COMPONENTS, earlier_model

TOKENS, K1, B = 256, 1.2, 0.75


def words(text):
    return [word for word in re.findall(r"[^\W_]+", text.lower()) if word not in STOP_WORDS]


class Baseline:
    def __init__(self, texts):
        self.texts, self.embedder = texts, OnnxEmbedder(earlier_model())
        self.counts = [Counter(words(text)) for text in texts]
        lengths = np.array([count.total() for count in self.counts])
        self.damping = K1 * (1 - B + B * lengths / lengths.mean())
        digest = hashlib.sha256(repr(texts).encode()).hexdigest()[:16]
        cache = COMPONENTS / "cache" / f"baseline-{digest}.npy"
        if not cache.exists():
            cache.parent.mkdir(parents=True, exist_ok=True)
            np.save(cache, [self.embedder.embed(text, TOKENS) for text in texts])
        self.vectors = np.load(cache)

    def ask(self, query):
        """The best texts in order, each with whether it passes the baseline's gate."""
        bm25, possible, asked = np.zeros(len(self.texts)), 1e-9, set(words(query))
        for word in asked:
            frequency = np.array([count[word] for count in self.counts])
            holders = np.count_nonzero(frequency)
            weight = math.log1p((len(self.texts) - holders + 0.5) / (holders + 0.5))
            bm25 += weight * frequency * (K1 + 1) / (frequency + self.damping)
            possible += weight
        cosine = self.vectors @ self.embedder.embed(query, TOKENS)
        by_meaning = (cosine - cosine.mean()) / (cosine.max() - cosine.mean())
        best = np.argsort(-(bm25 / max(bm25.max(), 1e-9) + by_meaning))
        passes = (cosine + 0.2 * np.minimum(bm25 / possible, 1) > 0.55) & (len(asked) >= 3)
        return [(self.texts[at], passes[at]) for at in best[:50]]
