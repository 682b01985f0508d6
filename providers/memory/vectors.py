"""Passage vectors: in sqlite-vec at a byte for each dimension, and as sign bits beside each memory.

All have a length of one, so no scale is stored. Rounding moves a cosine by less than 0.002.
"""

import json
from collections.abc import Sequence

import apsw

from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory.text import MAX_PASSAGES

Matrix = NDArray[dtypes.float32]
Signs = NDArray[dtypes.uint64]  # for each vector a row of bits, padded to whole words

# Made for each embedder, since its dimensions are part of the table. A vector's rowid is its
# memory's row times MAX_PASSAGES plus its passage. Small chunks make reading one vector cheap.
_TABLE = "CREATE VIRTUAL TABLE vectors USING vec0 (embedding int8[{dimensions}], chunk_size = 32)"
_INSERT = "INSERT INTO vectors (rowid, embedding) VALUES (?, vec_int8(?))"


def sign_bytes(dimensions: int) -> int:
    return -(-dimensions // 64) * 8


def signs(matrix: Matrix) -> Signs:
    packed = np.packbits(matrix > 0, axis=1)
    if padding := sign_bytes(matrix.shape[1]) - packed.shape[1]:
        packed = np.pad(packed, [(0, 0), (0, padding)])
    return np.ascontiguousarray(packed).view(np.uint64)


def from_signs(packed: Signs, dimensions: int) -> Matrix:
    """Stand-ins whose cosines with a whole vector are good to about 0.04."""
    bits = np.unpackbits(np.ascontiguousarray(packed).view(np.uint8), axis=1, count=dimensions)
    size = np.float32((np.pi / 2 / max(dimensions, 1)) ** 0.5)
    stand_ins: Matrix = bits.astype(np.float32) * (2 * size) - size
    return stand_ins


def space(connection: apsw.Connection) -> tuple[str, int]:
    """The name and dimensions of the embedder whose vectors are stored."""
    stored = connection.execute("SELECT value FROM settings WHERE name = 'embedder'").get
    name, dimensions = json.loads(stored) if stored else ("", 0)
    return name, dimensions


def start_space(connection: apsw.Connection, name: str, dimensions: int) -> None:
    """Drops the vectors of any other embedder; the text is embedded again."""
    connection.execute("DROP TABLE IF EXISTS vectors")
    connection.execute(_TABLE.format(dimensions=int(dimensions)))
    connection.execute("UPDATE memories SET signs = NULL WHERE signs NOTNULL")
    stored = json.dumps([name, dimensions])
    connection.execute("INSERT OR REPLACE INTO settings VALUES ('embedder', ?)", (stored,))


def write(connection: apsw.Connection, row: int, matrix: Matrix) -> None:
    erase(connection, row)
    insert(connection, row, matrix)
    connection.execute("UPDATE memories SET signs=? WHERE row=?", (signs(matrix).tobytes(), row))


def insert(connection: apsw.Connection, row: int, matrix: Matrix) -> None:
    """For a row that has none. The caller stores its signs."""
    keyed = enumerate(_in_bytes(matrix), row * MAX_PASSAGES)
    connection.executemany(_INSERT, [(key, vector.tobytes()) for key, vector in keyed])


def convert_from_floats(connection: apsw.Connection) -> None:
    """A migration."""
    if not (dimensions := space(connection)[1]):
        return
    connection.execute("CREATE TABLE converted (key INTEGER PRIMARY KEY, vector BLOB)")
    for key, data in connection.execute("SELECT rowid, embedding FROM vectors"):
        (vector,) = _in_bytes(np.frombuffer(data, np.float32)[None])
        connection.execute("INSERT INTO converted VALUES (?, ?)", (key, vector.tobytes()))
    connection.execute(
        f"""DROP TABLE vectors; {_TABLE.format(dimensions=int(dimensions))};
        INSERT INTO vectors (rowid, embedding) SELECT key, vec_int8(vector) FROM converted;
        DROP TABLE converted"""
    )


def _in_bytes(matrix: Matrix) -> NDArray[dtypes.int8]:
    largest = np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-9)
    rounded: NDArray[dtypes.int8] = np.rint(matrix * (127 / largest)).astype(np.int8)
    return rounded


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
    zeros = bytes(dimensions)
    data = b"".join([found[key] or zeros for key in keys])
    matrix = np.frombuffer(data, np.int8).reshape(len(keys), dimensions).astype(np.float32)
    matrix /= np.maximum(np.sqrt(np.einsum("ij,ij->i", matrix, matrix)), 1)[:, None]
    return matrix
