"""An embedder that runs a user's own mean-pooled ONNX model in this process."""

from pathlib import Path

from claude_hooks.providers.download import sha256_of
from claude_hooks.providers.embedding import MOST_CHARS_PER_TOKEN, ModelError, Vector, minilm
from claude_hooks.providers.embedding.session import open_session
from claude_hooks.providers.lazy_numpy import np

TOKENIZER = "tokenizer.json"
WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class OnnxEmbedder:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        weights = next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
        if weights is None or not (folder / TOKENIZER).is_file():
            raise ModelError(f"{folder} does not hold both tokenizer.json and model.onnx")
        digest = sha256_of(weights)
        self.name = minilm.NAME if digest == minilm.WEIGHTS_SHA256 else f"onnx-{digest[:12]}"
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._tokenizer.no_padding()
            self._tokenizer.no_truncation()
            self._session = open_session(weights)
            self._inputs = {node.name for node in self._session.get_inputs()}
            self.dimensions = len(self.embed("warm up", 8))
        except Exception as error:  # both libraries raise plain Exception
            raise ModelError(f"the model in {folder} does not load: {error}") from None

    def embed(self, text: str, max_tokens: int) -> Vector:
        # One text at a time: in an int8 batch, each vector would depend on its neighbours.
        ids = self._tokenizer.encode(text[: max_tokens * MOST_CHARS_PER_TOKEN]).ids
        if len(ids) > max_tokens:
            ids = ids[: max_tokens - 1] + ids[-1:]
        tokens = np.array([ids], np.int64)
        feed = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        pooled = output.mean(axis=0) if output.ndim == 2 else output
        vector: Vector = (pooled / np.linalg.norm(pooled)).astype(np.float32)
        return vector
