"""Turning the publisher's bfloat16 weights and tokenizer.json into the files that we run."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import marisa_trie
import numpy as np
from numpy.typing import NDArray

from claude_hooks.providers.embedding.builtin import files
from claude_hooks.providers.embedding.builtin.encoder import TOKEN_ROW

Floats = NDArray[np.float32]
Named = Iterator[tuple[str, NDArray[Any]]]

LAYER_COUNT = 6

_FIRST_PLACE = 2  # RoBERTa counts positions from after its padding token
_ROWS_AT_ONCE = 8192
# Seven bits, since on x86 without VNNI the sums of eight-bit products overflow.
_LARGEST_WEIGHT = 63


class _Safetensors:
    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            self._header, self._start = json.loads(file.read(length)), 8 + length

    def __getitem__(self, name: str) -> Floats:
        return np.concatenate(list(self.in_parts(name)))

    def in_parts(self, name: str) -> Iterator[Floats]:
        rows, *rest = self._header[name]["shape"]
        with self._path.open("rb") as file:
            file.seek(self._start + self._header[name]["data_offsets"][0])
            for row in range(0, rows, _ROWS_AT_ONCE):
                shape = (min(_ROWS_AT_ONCE, rows - row), *rest)
                halves = np.frombuffer(file.read(2 * int(np.prod(shape))), "<u2")
                # A bfloat16 is the upper half of a float32.
                yield (halves.astype(np.uint32) << 16).view(np.float32).reshape(shape)


def convert(weights: Path, tokenizer: Path, folder: Path) -> None:
    tensors = _Safetensors(weights)
    _write_tokens(tensors, folder)
    layers: dict[str, Any] = dict(_layers(tensors))
    np.savez(folder / files.LAYERS, **layers)
    _write_vocabulary(json.loads(tokenizer.read_bytes()), folder)
    files.seal(folder)


def _quantised(rows: Floats, largest: int) -> tuple[NDArray[np.int8], Floats]:
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-12) / np.float32(largest)
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


def _write_tokens(tensors: _Safetensors, folder: Path) -> None:
    with (folder / files.TOKENS).open("wb") as file:
        for part in tensors.in_parts("embeddings.word_embeddings.weight"):
            rows = np.empty(len(part), TOKEN_ROW)
            rows["values"], rows["scale"] = _quantised(part, 127)
            file.write(rows.tobytes())


def _layers(tensors: _Safetensors) -> Named:
    def norm(name: str) -> Named:
        for part in ("weight", "bias"):
            yield f"{name}.LayerNorm.{part}", tensors[f"{name}.LayerNorm.{part}"]

    def linear(name: str, input_sizes: Floats | float = 1) -> Named:
        values, scales = _quantised(tensors[f"{name}.weight"] * input_sizes, _LARGEST_WEIGHT)
        yield f"{name}.weight", np.ascontiguousarray(values.T)
        yield f"{name}.scale", scales
        yield f"{name}.bias", tensors[f"{name}.bias"]

    places = tensors["embeddings.position_embeddings.weight"][_FIRST_PLACE:]
    yield "embeddings.places", places + tensors["embeddings.token_type_embeddings.weight"][0]
    yield from norm("embeddings")
    for number in range(LAYER_COUNT):
        layer = f"encoder.layer.{number}"
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            yield from linear(f"{layer}.attention.{part}")
        attention_norm = dict(norm(f"{layer}.attention.output"))
        yield from attention_norm.items()
        # A few channels leave that norm ten times as large as the rest, and would use up the
        # eight bits of the next product's input. So their size is moved into its weights.
        sizes = np.hypot(*attention_norm.values())
        sizes = np.maximum(sizes / np.median(sizes), 1)
        yield f"{layer}.intermediate.damping", 1 / sizes
        yield from linear(f"{layer}.intermediate.dense", sizes)
        yield from linear(f"{layer}.output.dense")
        yield from norm(f"{layer}.output")


def _write_vocabulary(tokenizer: dict[str, Any], folder: Path) -> None:
    special = {token["id"] for token in tokenizer["added_tokens"]}
    vocabulary = enumerate(tokenizer["model"]["vocab"])
    pieces = {piece: (token, score) for token, (piece, score) in vocabulary if token not in special}
    trie = marisa_trie.Trie(pieces)
    ids, scores = np.zeros(len(trie), np.int32), np.zeros(len(trie), np.float32)
    for piece, number in trie.iteritems():
        ids[number], scores[number] = pieces[piece]
    (folder / files.PIECES).write_bytes(trie.tobytes())
    encoded = tokenizer["normalizer"]["normalizers"][0]["precompiled_charsmap"]
    character_map = np.frombuffer(base64.b64decode(encoded), np.uint8)
    np.savez(folder / files.VOCABULARY, ids=ids, scores=scores, character_map=character_map)
