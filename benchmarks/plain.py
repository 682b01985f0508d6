"""The plain alternative: a sqlite-vec scan fused with FTS5, behind an ordinary Python hook.

As a program it takes a database and the model's folder, and a hook's payload on stdin. It has our
model, so that only the design differs.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import apsw
import numpy as np

from claude_hooks.providers.embedding import builtin
from claude_hooks.providers.memory.sqlite import extension_path

_CANDIDATES, _GIVEN = 20, 2
_RANK_DAMPING = 60  # as reciprocal rank fusion usually has it
_PASSAGES = 256  # a vector's rowid is its text's times this, plus its passage
_BATCH = 1000


def connect(path):
    connection = apsw.Connection(str(path))
    connection.enable_load_extension(True)
    connection.load_extension(extension_path())
    connection.pragma("journal_mode", "wal")
    connection.pragma("synchronous", "normal")
    connection.execute(
        f"""CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5 (text);
        CREATE VIRTUAL TABLE IF NOT EXISTS vectors
            USING vec0 (embedding float[{builtin.DIMENSIONS}])"""
    )
    return connection


def insert(connection, rows):
    """Rows as `memory export --vectors` gives them, already parsed. A thousand a transaction."""
    first = connection.execute("SELECT ifnull(max(rowid), 0) + 1 FROM texts").get
    for start in range(0, len(rows), _BATCH):
        batch = list(enumerate(rows[start : start + _BATCH], first + start))
        vectors = [
            (number * _PASSAGES + passage, np.array(vector, np.float32).tobytes())
            for number, row in batch
            for passage, vector in enumerate([row["embedding"], *row["more_embeddings"]])
        ]
        with connection:
            texts = [(number, row["text"]) for number, row in batch]
            connection.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", texts)
            connection.executemany("INSERT INTO vectors (rowid, embedding) VALUES (?, ?)", vectors)


def recall(connection, model, prompt):
    nearest = connection.execute(
        f"SELECT rowid / {_PASSAGES} FROM vectors WHERE embedding MATCH ? AND k = {_CANDIDATES}",
        (model.embed(prompt, 96).tobytes(),),
    ).fetchall()
    words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", prompt)[:32]) or '""'
    matching = connection.execute(
        f"SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT {_CANDIDATES}", (words,)
    ).fetchall()
    scores = Counter()
    for ranking in (nearest, matching):
        for rank, (number,) in enumerate(ranking):
            scores[number] += 1 / (_RANK_DAMPING + rank)
    text_of = "SELECT text FROM texts WHERE rowid = ?"
    return [connection.execute(text_of, (one,)).get for one, _ in scores.most_common(_GIVEN)]


if __name__ == "__main__":
    database, folder = sys.argv[1:]
    found = recall(connect(database), builtin.load(Path(folder)), json.load(sys.stdin)["prompt"])
    print(json.dumps({"hookSpecificOutput": {"additionalContext": "\n".join(found)}}))
