"""The built-in model, granite-embedding-107m-multilingual, run in this process.

Its publisher's files are too large and slow to use as they are, so `download` fetches them and
`convert` turns them into a folder that `encoder` and `tokenizer` open in a fraction of a second.
"""

from pathlib import Path

from claude_hooks.providers.embedding import Embedder, ModelError
from claude_hooks.providers.embedding.builtin.files import is_whole

NAME = "granite-embedding-107m-multilingual"
DIMENSIONS = 384


def load(folder: Path) -> Embedder:
    """Blocks. Raises ModelError."""
    if not is_whole(folder, quickly=True):
        raise ModelError("the embedding model is missing or damaged")
    from claude_hooks.providers.embedding.builtin.encoder import Encoder

    return Encoder(folder)
