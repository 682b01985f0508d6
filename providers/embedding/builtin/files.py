"""The files of the converted model, and whether they are whole."""

import json
from pathlib import Path

from claude_hooks.providers.download import sha256_of

LAYERS = "layers.npz"  # the weights that encoder.onnx names
TOKENS = "tokens.int8"  # a row for each token
VOCABULARY = "vocabulary.npz"
PIECES = "pieces.marisa"
CHECKSUMS = "checksums.json"  # written last. Rounding varies by machine, so they cannot be pinned.
CONTENT = (LAYERS, TOKENS, VOCABULARY, PIECES)


def seal(folder: Path) -> None:
    marks = {name: [(folder / name).stat().st_size, sha256_of(folder / name)] for name in CONTENT}
    (folder / CHECKSUMS).write_text(json.dumps(marks))


def is_whole(folder: Path, *, quickly: bool = False) -> bool:
    """`quickly` takes the table of tokens, nine tenths of it all, on its size."""
    try:
        marks = json.loads((folder / CHECKSUMS).read_bytes())
        for name in CONTENT:
            size, digest = marks[name]
            if (folder / name).stat().st_size != size:
                return False
            if not (quickly and name == TOKENS) and sha256_of(folder / name) != digest:
                return False
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return True
