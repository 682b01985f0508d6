"""The model's six layers, in onnxruntime. `scripts/encoder_graph.py` writes their graph."""

import mmap
import sys
from pathlib import Path

import numpy as np

from claude_hooks.providers.embedding import ModelError, Vector
from claude_hooks.providers.embedding.builtin import DIMENSIONS, NAME, files
from claude_hooks.providers.embedding.builtin.tokenizer import Tokenizer
from claude_hooks.providers.embedding.session import open_session

GRAPH = Path(__file__).with_name("encoder.onnx")
TOKEN_ROW = np.dtype([("scale", "<f4"), ("values", "i1", DIMENSIONS)])

_MOST_TOKENS = 512


class Encoder:
    name = NAME
    dimensions = DIMENSIONS

    def __init__(self, folder: Path) -> None:
        try:
            self._tokenizer = Tokenizer(folder)
            with (folder / files.TOKENS).open("rb") as file:
                self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._table = np.frombuffer(self._mapping, TOKEN_ROW)
            with np.load(folder / files.LAYERS) as layers:
                self._session = open_session(GRAPH, dict(layers))
            self.embed("warm up", 8)
        except Exception as error:  # the libraries raise plain Exception
            raise ModelError(f"the model in {folder} does not load: {error}") from None

    def embed(self, text: str, max_tokens: int) -> Vector:
        # One text at a time: in an int8 batch, each vector would depend on its neighbours.
        rows = self._table[self._tokenizer.encode(text, min(max_tokens, _MOST_TOKENS))]
        if sys.platform != "win32":  # or in time the whole table would count as our memory
            self._mapping.madvise(mmap.MADV_DONTNEED)
        tokens = rows["values"] * rows["scale"][:, None]
        feed = {"tokens": tokens[None], "places": np.arange(len(rows), dtype=np.int64)[None]}
        first = self._session.run(None, feed)[0][0, 0]
        vector: Vector = first / np.linalg.norm(first)
        return vector
