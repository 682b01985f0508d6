"""The sentences of a text that a classifier is given, and what it reads of each. Any language."""

import re
import zlib
from collections.abc import Sequence
from itertools import pairwise

from claude_hooks.client.common.redact import shorten
from claude_hooks.providers.embedding.builtin import DIMENSIONS
from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.sentences import split_sentences
from claude_hooks.providers.memory.terms import is_unspaced, unaccented
from claude_hooks.providers.memory.vectors import Matrix

MAX_TOKENS = 64
BUCKETS = 8192

_NOT_PROSE = lazy_regex(r"```.*?(?:```|\Z)|^(?:>| {4}|\t|\|)[^\n]*", re.DOTALL | re.MULTILINE)
_BULLET = lazy_regex(r"^(?:[-*•#]+|\d{1,2}[.)])\s+")
_QUOTED = lazy_regex(r'"[^"\n]{0,200}"|`[^`\n]{0,200}`|“[^”\n]{0,200}”|「[^」\n]{0,200}」')
_UNSPACED = "\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = lazy_regex(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+|[?:,]")
_STEM_CHARS = 6
_MOST_CHARS = 4000  # of a longer text, the two ends are read


def sentences_of(text: str) -> list[str]:
    """Without code blocks, quotations and tables."""
    prose = _NOT_PROSE.sub("", shorten(text, _MOST_CHARS))
    parts = (_BULLET.sub("", part.strip()) for part in split_sentences(prose, numbered=True))
    return [part for part in parts if any(map(str.isalpha, part))]


def rows_of(sentences: Sequence[str], vectors: Matrix | None) -> NDArray[dtypes.float32]:
    """Each one's vector, then its words. A vector says more of the subject than of the wording.

    Heads are fitted with and without the vectors, so the words alone give a rougher answer.
    """
    if vectors is None:
        vectors = np.zeros((len(sentences), DIMENSIONS), np.float32)
    words = np.zeros((len(sentences), BUCKETS), np.float32)
    for row, sentence in zip(words, sentences, strict=True):
        buckets = list({zlib.crc32(gram.encode()) % BUCKETS for gram in _grams_of(sentence)})
        row[buckets] = max(len(buckets), 1) ** -0.5
    return np.hstack([vectors, words])


def _grams_of(sentence: str) -> list[str]:
    """Words and pairs of words. What is in quotes is spoken of, not said."""
    said = unaccented(_QUOTED.sub(" _ ", sentence)).casefold().replace("'", "").replace("’", "")
    units = ["^"]
    for word in _WORD.findall(said):
        units += word if is_unspaced(word) else [word[:_STEM_CHARS]]
    return [*units[1:], *map(" ".join, pairwise([*units, "$"]))]
