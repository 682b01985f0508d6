"""The vectors of a scope's passages, as a search needs them.

A small scope keeps them whole and is searched exactly. A large one keeps only sign bits, and the
passages that those pick are scored again from sqlite-vec.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import apsw
from msgspec import Struct

from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory import rows, vectors
from claude_hooks.providers.memory.index.arrays import Array, IsWanted, Places, counting_up
from claude_hooks.providers.memory.index.cells import Cells, Keys
from claude_hooks.providers.memory.text import MAX_PASSAGES
from claude_hooks.providers.memory.vectors import Matrix, Signs

EXACT_PASSAGES = 4096
SCANNED_IN_A_HURRY = 400_000  # passages, which is all those of 200,000 usual memories

_ESTIMATED = 128
_RESCORED_BY_MEANING = 10
_RESCORED_BY_KEYWORDS = 5
_SAMPLED = 256  # memories


class Similarities(Struct, frozen=True):
    """Cosines of some passages, and of a fair sample of the scope's first passages."""

    places: Places  # of each passage's memory
    passages: NDArray[dtypes.int64]
    cosines: NDArray[dtypes.float32]
    sample: NDArray[dtypes.float32]


class Scope(Protocol):
    dimensions: int
    columns: dict[str, Array]


class Passages(Protocol):
    """A passage's key is its memory's place times MAX_PASSAGES, plus its own number."""

    noise: float  # how much of the squared length of a vector from `of` is only noise

    def __len__(self) -> int: ...

    @property
    def weight(self) -> int:
        """Roughly its size in bytes."""

    def add(self, connection: apsw.Connection, keys: Keys, signs: Signs) -> None: ...

    def remove(self, places: Places) -> None: ...

    def similarities(
        self,
        connection: apsw.Connection,
        query: Matrix,
        is_wanted: IsWanted,
        also: Places,
        is_hurried: bool,
    ) -> Similarities:
        """Covers the nearest passages that are wanted, and `also`, which is best first."""

    def of(self, connection: apsw.Connection, places: Places) -> tuple[Places, Matrix]:
        """The passages of these memories, and the place of each."""

    def mean(self, connection: apsw.Connection) -> Matrix: ...


class WholePassages:
    noise = 0.0

    def __init__(self, scope: Scope) -> None:
        self.keys: Keys = np.empty(0, np.int64)
        self.signs: Signs = np.empty((0, vectors.sign_bytes(scope.dimensions) // 8), np.uint64)
        self._scope = scope
        self._matrix = np.empty((0, scope.dimensions), np.float32)
        self._mean: Matrix | None = None

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def weight(self) -> int:
        return self._matrix.nbytes + self.signs.nbytes

    def add(self, connection: apsw.Connection, keys: Keys, signs: Signs) -> None:
        self._matrix = np.concatenate([self._matrix, _read(connection, self._scope, keys)])
        self.keys = np.concatenate([self.keys, keys])
        self.signs = np.concatenate([self.signs, signs])
        self._mean = None

    def remove(self, places: Places) -> None:
        kept = ~np.isin(self.keys // MAX_PASSAGES, places)
        self.keys, self.signs, self._matrix = self.keys[kept], self.signs[kept], self._matrix[kept]
        self._mean = None

    def similarities(
        self,
        connection: apsw.Connection,
        query: Matrix,
        is_wanted: IsWanted,
        also: Places,
        is_hurried: bool,
    ) -> Similarities:
        (places, passages), cosines = divmod(self.keys, MAX_PASSAGES), self._matrix @ query
        return Similarities(places, passages, cosines, cosines[passages == 0])

    def of(self, connection: apsw.Connection, places: Places) -> tuple[Places, Matrix]:
        theirs = np.isin(self.keys // MAX_PASSAGES, places)
        return self.keys[theirs] // MAX_PASSAGES, self._matrix[theirs]

    def mean(self, connection: apsw.Connection) -> Matrix:
        if self._mean is None:
            self._mean = self._matrix.sum(axis=0) / np.float32(max(len(self), 1))
        return self._mean


class SignedPassages:
    noise = math.pi / 2 - 1

    def __init__(self, scope: Scope) -> None:
        self._scope, self._cells = scope, Cells(scope.dimensions)
        self._sample = np.empty((0, scope.dimensions), np.float32)
        self._mean = np.zeros(scope.dimensions, np.float32)
        self._sampled_at = 0

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def weight(self) -> int:
        return len(self) * (8 + vectors.sign_bytes(self._scope.dimensions))

    def add(self, connection: apsw.Connection, keys: Keys, signs: Signs) -> None:
        self._cells.add(keys, signs)

    def remove(self, places: Places) -> None:
        is_gone = np.zeros(len(self._scope.columns["row"]), np.bool_)
        is_gone[places] = True
        self._cells.remove(lambda keys: is_gone[keys // MAX_PASSAGES])

    def similarities(
        self,
        connection: apsw.Connection,
        query: Matrix,
        is_wanted: IsWanted,
        also: Places,
        is_hurried: bool,
    ) -> Similarities:
        self._keep_sample_fair(connection)
        counts, their_keys, their_signs = self._signs_of(connection, also)
        scanned = SCANNED_IN_A_HURRY if is_hurried else math.inf
        keys, signs = self._cells.nearest(
            query, _ESTIMATED, lambda keys: is_wanted(keys // MAX_PASSAGES), scanned
        )
        keys, signs = np.concatenate([their_keys, keys]), np.concatenate([their_signs, signs])
        cosines = vectors.from_signs(signs, len(query)) @ query
        nearest = np.argsort(-cosines)[:_RESCORED_BY_MEANING]
        ends = counts.cumsum()[:_RESCORED_BY_KEYWORDS].tolist()
        best_of_theirs = [
            start + cosines[start:end].argmax()
            for start, end in pairwise([0, *ends])
            if end > start
        ]
        exact = np.zeros(len(keys), np.bool_)
        exact[[*nearest, *best_of_theirs]] = True
        cosines[exact] = _read(connection, self._scope, keys[exact]) @ query
        # An estimate must not overrule an exact figure for the same memory.
        places, passages = divmod(keys, MAX_PASSAGES)
        kept = exact | ~(places[:, None] == places[exact]).any(axis=1)
        return Similarities(places[kept], passages[kept], cosines[kept], self._sample @ query)

    def of(self, connection: apsw.Connection, places: Places) -> tuple[Places, Matrix]:
        _, keys, signs = self._signs_of(connection, np.unique(places))
        return keys // MAX_PASSAGES, vectors.from_signs(signs, self._scope.dimensions)

    def mean(self, connection: apsw.Connection) -> Matrix:
        self._keep_sample_fair(connection)
        return self._mean

    def _keep_sample_fair(self, connection: apsw.Connection) -> None:
        if abs(len(self) - self._sampled_at) > self._sampled_at // 10:
            embedded = np.flatnonzero(self._scope.columns["embedded"])
            spread = embedded[:: max(len(embedded) // _SAMPLED, 1)]
            self._sample = _read(connection, self._scope, spread * MAX_PASSAGES)
            _, passages = self.of(connection, spread)
            self._mean = passages.sum(axis=0) / np.float32(max(len(passages), 1))
            self._sampled_at = len(self)

    def _signs_of(self, connection: apsw.Connection, places: Places) -> tuple[Array, Keys, Signs]:
        """From the database, since the cells cannot be asked for one memory's."""
        wanted = self._scope.columns["row"][places].tolist()
        condition, values = rows.among("row", wanted)
        query = f"SELECT row, signs FROM memories WHERE {condition}"
        blobs = dict(connection.execute(query, values))
        return unpacked(places, list(map(blobs.get, wanted)), self._scope.dimensions)


def unpacked(
    places: Places, blobs: Sequence[bytes | None], dimensions: int
) -> tuple[Array, Keys, Signs]:
    """From these memories' `signs` column: how many passages each has, and those passages."""
    size = vectors.sign_bytes(dimensions)
    counts = np.array([len(blob) // size if blob else 0 for blob in blobs], np.intp)
    keys = np.repeat(places * MAX_PASSAGES, counts) + counting_up(counts)
    signs = np.frombuffer(b"".join(filter(None, blobs)), np.uint64)
    return counts, keys, signs.reshape(len(keys), size // 8)


def _read(connection: apsw.Connection, scope: Scope, keys: Keys) -> Matrix:
    places, passages = divmod(keys, MAX_PASSAGES)
    stored = scope.columns["row"][places] * MAX_PASSAGES + passages
    return vectors.read(connection, stored.tolist(), scope.dimensions)
