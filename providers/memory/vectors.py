"""Passage vectors: whole in sqlite-vec, and as sign bits beside each memory."""

import json
from collections.abc import Sequence

import apsw
import numpy as np
from numpy.typing import NDArray

from claude_hooks.providers.memory.schema import VECTORS
from claude_hooks.providers.memory.text import MAX_PASSAGES

Matrix = NDArray[np.float32]


def sign_bytes(dimensions: int) -> int:
    return -(-dimensions // 64) * 8


def signs(matrix: Matrix) -> NDArray[np.uint8]:
    """Each row's sign bits, padded to whole 64-bit words."""
    packed = np.zeros((len(matrix), sign_bytes(matrix.shape[1])), np.uint8)
    packed[:, : -(-matrix.shape[1] // 8)] = np.packbits(matrix > 0, axis=1)
    return packed


def space(connection: apsw.Connection) -> tuple[str, int]:
    """The name and dimensions of the embedder whose vectors are stored."""
    stored = connection.execute("SELECT value FROM settings WHERE name = 'embedder'").get
    name, dimensions = json.loads(stored) if stored else ("", 0)
    return name, dimensions


def start_space(connection: apsw.Connection, name: str, dimensions: int) -> None:
    """Drops the vectors of any other embedder; the text is embedded again."""
    connection.execute("DROP TABLE IF EXISTS vectors")
    connection.execute(VECTORS.format(dimensions=int(dimensions)))
    connection.execute("UPDATE memories SET signs = NULL WHERE signs NOTNULL")
    stored = json.dumps([name, dimensions])
    connection.execute("INSERT OR REPLACE INTO settings VALUES ('embedder', ?)", (stored,))


def write(connection: apsw.Connection, row: int, matrix: Matrix) -> None:
    erase(connection, row)
    connection.executemany(
        "INSERT INTO vectors (rowid, embedding) VALUES (?, ?)",
        [(row * MAX_PASSAGES + number, vector.tobytes()) for number, vector in enumerate(matrix)],
    )
    connection.execute("UPDATE memories SET signs=? WHERE row=?", (signs(matrix).tobytes(), row))


def erase(connection: apsw.Connection, row: int) -> None:
    if keys := keys_of(connection, row):
        connection.executemany("DELETE FROM vectors WHERE rowid = ?", [(key,) for key in keys])
        connection.execute("UPDATE memories SET signs = NULL WHERE row = ?", (row,))


def keys_of(connection: apsw.Connection, row: int) -> range:
    size = connection.execute("SELECT length(signs) FROM memories WHERE row = ?", (row,)).get
    count = size // sign_bytes(space(connection)[1]) if size else 0
    return range(row * MAX_PASSAGES, row * MAX_PASSAGES + count)


def of_memory(connection: apsw.Connection, row: int) -> Matrix | None:
    keys = keys_of(connection, row)
    return read(connection, keys, space(connection)[1]) if keys else None


def read(connection: apsw.Connection, keys: Sequence[int], dimensions: int) -> Matrix:
    """A vector that has just been deleted reads as zeros."""
    found = {}
    if keys:
        query = (
            "SELECT value, (SELECT embedding FROM vectors WHERE rowid = value) FROM json_each(?)"
        )
        found = dict(connection.execute(query, (json.dumps(list(keys)),)))
    zeros = bytes(4 * dimensions)
    data = b"".join([found[key] or zeros for key in keys])
    return np.frombuffer(data, np.float32).reshape(len(keys), dimensions)
