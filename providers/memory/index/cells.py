"""Passages' sign bits, grouped into cells of like ones, so that a search reads only some.

A passage joins the cell whose centre is nearest, and a full cell is split in two. So nothing is
ever rebuilt, and nothing is stored.
"""

from collections.abc import Callable

from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory import vectors
from claude_hooks.providers.memory.index.arrays import Array, Mask, smallest
from claude_hooks.providers.memory.vectors import Matrix, Signs

Keys = NDArray[dtypes.int64]
Selector = Callable[[Keys], Mask]

CELL_SIZE = 8192

_SPARE = 3  # times as many are found as are asked for, since a filter may refuse some
_ROUTED_AT_ONCE = 32  # stays within the processor's cache
_SPLITTING_SAMPLE, _SPLITTING_ROUNDS = 256, 4
_FAR = 0xFFFF


class _Cell:
    def __init__(self, words: int, room: int) -> None:
        self.size = 0
        self._keys = np.empty(room, np.int64)
        # One row for each 64-bit word, so that comparing runs along contiguous memory.
        self._words = np.empty((words, room), np.uint64)

    @property
    def keys(self) -> Keys:
        return self._keys[: self.size]

    @property
    def signs(self) -> Signs:
        return self._words[:, : self.size].T

    def add(self, keys: Keys, signs: Signs) -> None:
        start, self.size = self.size, self.size + len(keys)
        self._keys[start : self.size], self._words[:, start : self.size] = keys, signs.T

    def keep(self, kept: Array) -> None:
        keys, signs = self.keys[kept], self.signs[kept]
        self.size = 0
        self.add(keys, signs)

    def distances_to(self, signs: Signs) -> NDArray[dtypes.uint16]:
        differing = np.bitwise_count(self._words[:, : self.size] ^ signs[:, None])
        distances: NDArray[dtypes.uint16] = differing.sum(0, np.uint16)
        return distances


class Cells:
    def __init__(self, dimensions: int, cell_size: int = CELL_SIZE) -> None:
        self._dimensions, self._cell_size = dimensions, cell_size
        self._words = vectors.sign_bytes(dimensions) // 8
        self._cells = [_Cell(self._words, cell_size)]
        self._centres = np.zeros((1, dimensions), np.float32)
        self._centre_signs = np.zeros((1, self._words), np.uint64)

    def __len__(self) -> int:
        return sum(cell.size for cell in self._cells)

    def add(self, keys: Keys, signs: Signs) -> None:
        while len(keys):
            homes, unplaced = self._homes_of(signs), np.zeros(len(keys), np.bool_)
            order = np.argsort(homes, kind="stable")
            numbers, starts = np.unique(homes[order], return_index=True)
            for number, joining in zip(numbers.tolist(), np.split(order, starts[1:]), strict=True):
                cell = self._cells[number]
                room = self._cell_size - cell.size
                cell.add(keys[joining[:room]], signs[joining[:room]])
                if len(joining) > room:
                    unplaced[joining[room:]] = True
                    self._split(number)
            keys, signs = keys[unplaced], signs[unplaced]

    def remove(self, is_gone: Selector) -> None:
        for cell in self._cells:
            if (gone := is_gone(cell.keys)).any():
                cell.keep(~gone)

    def nearest(
        self, query: Matrix, count: int, is_wanted: Selector, scanned: float
    ) -> tuple[Keys, Signs]:
        """By their sign bits, nearest first, among about `scanned` of the likeliest cells."""
        cells = [self._cells[number] for number in np.argsort(-(self._centres @ query))]
        (sought,) = vectors.signs(query[None])
        keys, signs = self._scan(cells, sought, _SPARE * count, None, scanned)
        if (wanted := is_wanted(keys)).sum() < count and not wanted.all():
            keys, signs = self._scan(cells, sought, count, is_wanted, scanned)
            wanted = is_wanted(keys)
        return keys[wanted][:count], signs[wanted][:count]

    def _scan(
        self,
        cells: list[_Cell],
        sought: Signs,
        count: int,
        is_wanted: Selector | None,
        allowance: float,
    ) -> tuple[Keys, Signs]:
        """Only passages that are wanted count as scanned, so a narrow filter looks everywhere."""
        parts = []
        for cell in cells:
            parts.append(cell.distances_to(sought))
            allowance -= cell.size
            if is_wanted:
                refused = ~is_wanted(cell.keys)
                parts[-1][refused] = _FAR
                allowance += int(refused.sum())
            if allowance <= 0:
                break
        distances = np.concatenate(parts)
        picks = np.sort(smallest(distances, count))
        starts = np.cumsum([0, *map(len, parts)])
        bounds = np.searchsorted(picks, starts).tolist()
        keys, signs = np.empty(len(picks), np.int64), np.empty((len(picks), self._words), np.uint64)
        for cell, start, first, end in zip(cells, starts, bounds, bounds[1:], strict=False):
            if end > first:
                own = picks[first:end] - start
                keys[first:end], signs[first:end] = cell.keys[own], cell.signs[own]
        order = np.argsort(distances[picks], kind="stable")
        return keys[order], signs[order]

    def _homes_of(self, signs: Signs) -> Array:
        homes, centres = np.empty(len(signs), np.intp), np.ascontiguousarray(self._centre_signs.T)
        for start in range(0, len(signs), _ROUTED_AT_ONCE):
            part = signs[start : start + _ROUTED_AT_ONCE].T
            distances = np.bitwise_count(part[:, :, None] ^ centres[:, None]).sum(0, np.uint16)
            homes[start : start + _ROUTED_AT_ONCE] = distances.argmin(axis=1)
        return homes

    def _split(self, number: int) -> None:
        """Into halves of equal size, even if all its passages are alike, by two-means."""
        cell = self._cells[number]
        step = max(cell.size // _SPLITTING_SAMPLE, 1)
        sample = vectors.from_signs(cell.signs[::step], self._dimensions)
        direction = sample[0] - sample.mean(axis=0)
        for _ in range(_SPLITTING_ROUNDS):
            halves = np.array_split(np.argsort(sample @ direction), 2)
            centres = np.array([sample[half].mean(axis=0) for half in halves])
            direction = centres[1] - centres[0]
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-9)
        centre_signs = vectors.signs(centres)
        to_first, to_second = (cell.distances_to(one).astype(np.int32) for one in centre_signs)
        staying, leaving = np.array_split(np.argsort(to_first - to_second), 2)
        self._cells.append(sibling := _Cell(self._words, self._cell_size))
        sibling.add(cell.keys[leaving], cell.signs[leaving])
        cell.keep(staying)
        self._centres[number], self._centre_signs[number] = centres[0], centre_signs[0]
        self._centres = np.concatenate([self._centres, centres[1:]])
        self._centre_signs = np.concatenate([self._centre_signs, centre_signs[1:]])
