"""The model's unigram tokenizer, over a compact trie.

For these 250,000 pieces `tokenizers` takes 285 MB and `sentencepiece` 57 MB, and each is slow to
load. This takes a few MB and gives the same ids, but that `<s>` in a text is only text.

No word is cached: its ids would spell it back after `forget`, and splitting it again costs little.
"""

import math
from pathlib import Path

import marisa_trie
import numpy as np
from tokenizers.normalizers import Precompiled

from claude_hooks.providers.embedding import MOST_CHARS_PER_TOKEN
from claude_hooks.providers.embedding.builtin import files

START, END, UNKNOWN = 0, 2, 3

_WORD_START = "▁"
_LONGEST_PIECE = 16
_UNKNOWN_PENALTY = 10
_MOST_CHARS_PER_TOKEN_UNSPACED = 4


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        self._pieces = marisa_trie.Trie().frombytes((folder / files.PIECES).read_bytes())
        with np.load(folder / files.VOCABULARY) as vocabulary:
            self._normalizer = Precompiled(vocabulary["character_map"].tobytes())
            # Both by a piece's number in the trie. A memoryview is faster to index than an array.
            self._ids, self._scores = vocabulary["ids"].data, vocabulary["scores"].data
            self._unknown_score = float(vocabulary["scores"].min()) - _UNKNOWN_PENALTY

    def encode(self, text: str, max_tokens: int) -> list[int]:
        """At most `max_tokens` ids, with the two that mark the start and the end."""
        text = text[: max_tokens * MOST_CHARS_PER_TOKEN].encode(errors="replace").decode()
        ids = [START]
        for word in self._normalizer.normalize_str(text).replace(_WORD_START, " ").split(" "):
            if word:  # it may be Chinese, or a blob: spare what would be cut off
                ids += self._split(word[: max_tokens * _MOST_CHARS_PER_TOKEN_UNSPACED])
            if len(ids) >= max_tokens:
                break
        return [*ids[: max_tokens - 1], END]

    def _split(self, word: str) -> list[int]:
        """The likeliest pieces, by Viterbi's algorithm."""
        word = _WORD_START + word
        best = [0.0] + [-math.inf] * len(word)  # the score of the best way to each position
        last = [(0, UNKNOWN)] * (len(word) + 1)  # where that way's last piece starts, and its id
        for start in range(len(word)):
            ahead = word[start : start + _LONGEST_PIECE]
            steps = [
                (start + len(piece), self._scores[number], self._ids[number])
                for piece, number in self._pieces.iter_prefixes_with_ids(ahead)
            ]
            if not steps or steps[0][0] != start + 1:
                steps.append((start + 1, self._unknown_score, UNKNOWN))
            for end, score, token in steps:
                if best[start] + score > best[end]:
                    best[end], last[end] = best[start] + score, (start, token)
        ids: list[int] = []
        position = len(word)
        while position:
            position, token = last[position]
            if token != UNKNOWN or ids[-1:] != [UNKNOWN]:  # a run of unknown letters is one token
                ids.append(token)
        return ids[::-1]
