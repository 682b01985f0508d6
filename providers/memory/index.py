"""What search needs of every memory in a scope, as arrays in memory.

A small scope keeps its vectors whole and is searched exactly. A large one keeps only sign bits,
and the passages that they pick are scored again from sqlite-vec.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

import apsw
from msgspec import Struct

from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory import rows, vectors
from claude_hooks.providers.memory.records import Filter
from claude_hooks.providers.memory.text import MAX_PASSAGES
from claude_hooks.providers.memory.vectors import Matrix

EXACT_PASSAGES = 4096
_ESTIMATED = 128
_RESCORED_BY_MEANING = 10
_RESCORED_BY_KEYWORDS = 5
_COMPARED_AT_ONCE = 8192  # stays within the processor's cache
_SAMPLED = 256
_LOADED_AT_ONCE = 10_000
_RECENT = 256
_IMAGINED_MEMORIES = 10  # with no direction, since a few say little of what a project's share

_COLUMNS = {
    "row": dtypes.int64,
    "time": dtypes.float64,
    "length": dtypes.float32,
    "pinned": dtypes.bool_,
    "uses": dtypes.float32,
    "used": dtypes.float64,  # NaN if never
    "kind": dtypes.int32,  # these three are codes for the text
    "tags": dtypes.int32,
    "session": dtypes.int32,
}

Array = NDArray[Any]
Places = NDArray[dtypes.intp]
Mask = NDArray[dtypes.bool_]


class Similarities(Struct, frozen=True):
    """Cosines of some passages, and of a fair sample of the scope's first passages."""

    places: NDArray[dtypes.int32]  # of each passage's memory
    passages: NDArray[dtypes.int64]
    cosines: NDArray[dtypes.float32]
    sample: NDArray[dtypes.float32]


class Index:
    def __init__(self, connection: apsw.Connection, projects: Sequence[str] | None) -> None:
        self._projects = projects
        self._codes: dict[str | None, int] = {None: 0}
        self.dimensions = vectors.space(connection)[1]
        self.columns: dict[str, Array] = {
            name: np.empty(0, kind) for name, kind in _COLUMNS.items()
        }
        self._keys = np.empty(0, np.int64)
        # One row for each 64-bit word, so that comparing runs along contiguous memory.
        self._signs = np.empty((vectors.sign_bytes(self.dimensions) // 8, 0), np.uint64)
        self._whole: Matrix | None = np.empty((0, self.dimensions), np.float32)
        self._sample: Matrix = self._whole
        self._sampled_at = 0
        self._recent: Places | None = None  # both are worked out when first needed
        self._centre: Matrix | None = None
        self.refresh(connection, None)

    def __len__(self) -> int:
        return len(self.columns["row"])

    @property
    def weight(self) -> int:
        """Roughly its size in bytes."""
        whole = 0 if self._whole is None else self._whole.nbytes
        return 60 * len(self) + 64 * len(self._keys) + whole

    def refresh(self, connection: apsw.Connection, changed: Collection[int] | None) -> None:
        """Reads the `changed` rows again; `None` is the first load."""
        self.project_numbers = rows.project_numbers(connection, self._projects)
        condition, values = rows.among("project", self.project_numbers)
        if changed is not None:
            by_row, listed = rows.among("row", sorted(changed))
            condition, values = f"+{condition} AND {by_row}", values + listed
        found = connection.execute(
            f"SELECT {', '.join(_COLUMNS)}, signs FROM memories WHERE {condition}", values
        )
        batches = [
            self._arrays(batch) for batch in iter(lambda: list(islice(found, _LOADED_AT_ONCE)), [])
        ]
        gone = np.array(sorted(changed or ()), np.int64)
        kept = ~np.isin(self.columns["row"], gone)
        if changed is not None and not batches and kept.all():
            return
        for name in _COLUMNS:
            parts = [self.columns[name][kept], *(columns[name] for columns, _, _ in batches)]
            self.columns[name] = np.concatenate(parts)
        kept = ~np.isin(self._keys // MAX_PASSAGES, gone)
        self._keys = np.concatenate([self._keys[kept], *(keys for _, keys, _ in batches)])
        signs = [self._signs[:, kept], *(signs for _, _, signs in batches)]
        self._signs = np.ascontiguousarray(np.concatenate(signs, axis=1))
        if self._whole is not None and len(self._keys) <= EXACT_PASSAGES:
            added = vectors.read(connection, self._keys[kept.sum() :].tolist(), self.dimensions)
            self._whole = np.concatenate([self._whole[kept], added])
        else:
            self._whole = None
        self._derive(connection)

    def holds_any(self, memory_rows: Collection[int]) -> bool:
        return any(row < len(self.positions) and self.positions[row] >= 0 for row in memory_rows)

    def note_use(self, used: Mapping[int, tuple[int, float]]) -> None:
        """In place, since it follows every recall and a refresh copies each array."""
        for row, (uses, time) in used.items():
            if row < len(self.positions) and (place := self.positions[row]) >= 0:
                self.columns["uses"][place], self.columns["used"][place] = uses, time

    def allowed(self, connection: apsw.Connection, wanted: Filter) -> Mask:
        mask = np.ones(len(self), np.bool_)
        if wanted.kinds:
            codes = np.array([self._codes.get(kind, -1) for kind in wanted.kinds], np.int32)
            mask &= np.isin(self.columns["kind"], codes, kind="sort")  # for so few, the quickest
        if wanted.tags:
            mask &= self._tagged(set(wanted.tags))
        if wanted.since is not None:
            mask &= self.columns["time"] >= wanted.since
        if wanted.session is not None:
            mask &= self.columns["session"] == self._codes.get(wanted.session, -1)
        if wanted.without:
            condition, values = rows.among("id", sorted(wanted.without))
            found = connection.execute(f"SELECT row FROM memories WHERE {condition}", values)
            last = len(self.positions) - 1
            places = self.positions[[min(row, last) for (row,) in found]]
            mask[places[places >= 0]] = False
        return mask

    def similarities(
        self, connection: apsw.Connection, query: Matrix, allowed: Mask, also: Places
    ) -> Similarities:
        """Covers the nearest passages that are allowed, and `also`, which is best first."""
        if self._whole is not None:
            cosines = self._whole @ query
            passages = self._keys % MAX_PASSAGES
            return Similarities(self._owners, passages, cosines, cosines[passages == 0])
        distances = self._distances(query)
        if not allowed.all():
            distances[~allowed[self._owners]] = self.dimensions + 1
        counts = self._passage_counts[also]
        theirs = np.repeat(self._first[also], counts) + _counting_up(counts)
        picks = np.concatenate([theirs, smallest(distances, _ESTIMATED)])
        cosines = self._from_signs(picks) @ query
        nearest = np.argsort(-cosines)[:_RESCORED_BY_MEANING]
        ends = counts.cumsum()[:_RESCORED_BY_KEYWORDS].tolist()
        best_of_theirs = [
            start + cosines[start:end].argmax()
            for start, end in pairwise([0, *ends])
            if end > start
        ]
        exact = np.zeros(len(picks), np.bool_)
        exact[[*nearest, *best_of_theirs]] = True
        keys = self._keys[picks]
        cosines[exact] = vectors.read(connection, keys[exact].tolist(), self.dimensions) @ query
        # An estimate must not overrule an exact figure for the same memory.
        owners = self._owners[picks]
        kept = exact | ~(owners[:, None] == owners[exact]).any(axis=1)
        return Similarities(
            owners[kept], keys[kept] % MAX_PASSAGES, cosines[kept], self._sample @ query
        )

    def recent(self) -> Places:
        """Of the newest memories that come from a session, newest first."""
        if self._recent is None:
            places = np.flatnonzero(self.columns["session"])
            places = places[smallest(-self.columns["time"][places], _RECENT)]
            self._recent = places[np.lexsort((-places, -self.columns["time"][places]))]
        return self._recent

    def is_of(self, session: str, places: Places) -> Mask:
        mask: Mask = self.columns["session"][places] == self._codes.get(session, -1)
        return mask

    def wholes(self, places: Places) -> tuple[Matrix, NDArray[dtypes.float64]]:
        """The mean of each memory's passages, and how much of its squared length is only noise."""
        counts = self._passage_counts[places]
        picks = np.repeat(self._first[places], counts) + _counting_up(counts)
        passages = self._passages(picks.astype(np.intp))
        owners = np.repeat(np.arange(len(places)), counts) == np.arange(len(places))[:, None]
        counts = np.maximum(counts, 1)
        means = (owners / counts[:, None]).astype(np.float32) @ passages
        return means, (0 if self._whole is not None else np.pi / 2 - 1) / counts

    def centre(self) -> Matrix:
        """What the scope's passages have in common."""
        if self._centre is None:
            picks = np.arange(0, len(self._keys), len(self._keys) // (4 * _SAMPLED) + 1)
            share = len(self) / (len(self) + _IMAGINED_MEMORIES) / max(len(picks), 1)
            self._centre = self._passages(picks).sum(axis=0) * np.float32(share)
        return self._centre

    def _passages(self, picks: Places) -> Matrix:
        return self._from_signs(picks) if self._whole is None else self._whole[picks]

    def _from_signs(self, picks: Places) -> Matrix:
        """Stand-ins whose cosines with a whole vector are good to about 0.04."""
        packed = np.ascontiguousarray(self._signs[:, picks].T).view(np.uint8)
        bits = np.unpackbits(packed, axis=1, count=self.dimensions).astype(np.float32)
        stand_ins: Matrix = (2 * bits - 1) * np.float32((np.pi / 2 / self.dimensions) ** 0.5)
        return stand_ins

    def _distances(self, query: Matrix) -> NDArray[dtypes.uint16]:
        """From the query's sign bits to each passage's."""
        words = vectors.signs(query[None]).view(np.uint64).T
        distances = np.empty(len(self._keys), np.uint16)
        for start in range(0, len(distances), _COMPARED_AT_ONCE):
            part = slice(start, start + _COMPARED_AT_ONCE)
            np.bitwise_count(self._signs[:, part] ^ words).sum(0, np.uint16, distances[part])
        return distances

    def _arrays(self, batch: list[Any]) -> tuple[dict[str, Array], Array, Array]:
        *fields, blobs = zip(*batch, strict=True)
        columns: dict[str, Array] = {}
        for (name, kind), values in zip(_COLUMNS.items(), fields, strict=True):
            if kind == dtypes.int32:
                values = tuple(self._codes.setdefault(text, len(self._codes)) for text in values)
            columns[name] = np.array(values, kind)
        words = len(self._signs)
        counts = np.array([len(blob) // (8 * words) if blob else 0 for blob in blobs])
        keys = np.repeat(columns["row"] * MAX_PASSAGES, counts) + _counting_up(counts)
        signs = np.frombuffer(b"".join(filter(None, blobs)), np.uint64).reshape(len(keys), words)
        return columns, keys, signs.T

    def _derive(self, connection: apsw.Connection) -> None:
        row, session, length = (self.columns[name] for name in ("row", "session", "length"))
        # One spare entry of -1, onto which rows that are newer than this index are clamped.
        self.positions = np.full(row.max(initial=0) + 2, -1, np.int32)
        self.positions[row] = np.arange(len(self))
        self.mean_length = max(float(length.sum()) / max(len(self), 1), 1)
        self.relative_lengths = (length / self.mean_length).astype(np.float32)
        self.newest = float(self.columns["time"].max(initial=0))
        self._recent = self._centre = None
        self._owners = self.positions[self._keys // MAX_PASSAGES]
        leads = np.flatnonzero(self._keys % MAX_PASSAGES == 0)
        self._first = np.zeros(len(self), np.int32)
        self._first[self._owners[leads]] = leads
        self._passage_counts = np.bincount(self._owners, minlength=len(self)).astype(np.int32)
        self.embedded = self._passage_counts > 0

        order = np.flatnonzero(session)
        order = order[np.lexsort((row[order], self.columns["time"][order], session[order]))]
        linked = session[order[1:]] == session[order[:-1]]
        self.previous, self.following = np.full((2, len(self)), -1, np.int32)
        self.previous[order[1:][linked]] = order[:-1][linked]
        self.following[order[:-1][linked]] = order[1:][linked]

        if self._whole is None and abs(len(leads) - self._sampled_at) > self._sampled_at // 10:
            spread = leads[:: max(len(leads) // _SAMPLED, 1)]
            self._sample = vectors.read(connection, self._keys[spread].tolist(), self.dimensions)
            self._sampled_at = len(leads)

    def _tagged(self, tags: set[str]) -> Mask:
        present = np.flatnonzero(np.bincount(self.columns["tags"], minlength=1))
        texts = list(self._codes)
        verdicts = np.zeros(len(texts), np.bool_)
        verdicts[present] = [tags <= set(json.loads(texts[code] or "[]")) for code in present]
        return verdicts[self.columns["tags"]]


def _counting_up(counts: Array) -> Array:
    """0 to count - 1 for each count, joined."""
    starts: Array = np.repeat(counts.cumsum() - counts, counts)
    return np.arange(len(starts)) - starts


def smallest(values: NDArray[dtypes.number], count: int) -> Places:
    """The places of the `count` smallest values, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    # The smallest of a sample bound the smallest of all, which leaves few to partition.
    step = max(len(values) // (64 * count), 1)
    near = np.flatnonzero(values <= np.partition(values[::step], count)[count])
    return near[np.argpartition(values[near], count - 1)[:count]]
