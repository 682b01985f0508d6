"""What search needs of every memory in a scope, as arrays in memory.

A memory keeps its place in them while it exists, so a change touches little more than that place.
"""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import apsw

from claude_hooks.providers.database import Value
from claude_hooks.providers.lazy_numpy import NDArray, dtypes, np
from claude_hooks.providers.memory import rows, vectors
from claude_hooks.providers.memory.index.arrays import (
    Array,
    IsWanted,
    Mask,
    Places,
    smallest,
    with_room_for,
)
from claude_hooks.providers.memory.index.passages import (
    EXACT_PASSAGES,
    Passages,
    SignedPassages,
    WholePassages,
    unpacked,
)
from claude_hooks.providers.memory.records import Filter
from claude_hooks.providers.memory.vectors import Matrix

_LOADED_AT_ONCE = 2000  # another session's query waits for no more than these
_RECENT = 256
_NEUTRAL_MEMORIES = 10  # dilute the centre, since a few memories say little of their project

_STORED = {
    "row": dtypes.int64,
    "time": dtypes.float64,
    "length": dtypes.float32,
    "pinned": dtypes.bool_,
    "uses": dtypes.float32,
    "used": dtypes.float64,  # NaN if never
    "kind": dtypes.int32,
    "tags": dtypes.int32,
    "session": dtypes.int32,
}
_CODED = ("kind", "tags", "session")  # which hold a number in place of each text
_DERIVED = {
    "present": dtypes.bool_,  # false in a place whose memory is gone
    "embedded": dtypes.bool_,
    "previous": dtypes.int32,  # the places of its neighbours in its session, or -1
    "following": dtypes.int32,
}


class Index:
    """It starts empty. `load_more` fills it, with each project's newest memories first."""

    def __init__(self, connection: apsw.Connection, projects: Sequence[str] | None) -> None:
        self.dimensions = vectors.space(connection)[1]
        self.mean_length, self.newest = 1.0, 0.0
        # By row. Rows past its end are clamped onto its last entry, which is always -1.
        self.positions: NDArray[dtypes.int32] = np.full(1, -1, np.int32)
        self._projects = projects
        sizes = rows.project_sizes(connection, projects)
        self.project_numbers = list(sizes)
        # The time and row that each project's loading has reached. The smallest is done first.
        self._unloaded = dict.fromkeys(sorted(sizes, key=sizes.__getitem__), (math.inf, 0))
        self._codes: dict[str | None, int] = {None: 0}
        room = sum(sizes.values()) * 9 // 8
        self._room: dict[str, Array] = {
            name: np.zeros(room, kind) for name, kind in (_STORED | _DERIVED).items()
        }
        self.columns: dict[str, Array] = {name: one[:0] for name, one in self._room.items()}
        is_small = sum(sizes.values()) <= EXACT_PASSAGES
        self.passages: Passages = WholePassages(self) if is_small else SignedPassages(self)
        self._count, self._total_length = 0, 0.0
        self._recent: Places = np.empty(0, np.intp)
        self._recent_since = -math.inf  # every later one that has a session is among them

    def __len__(self) -> int:
        return self._count

    @property
    def is_loaded(self) -> bool:
        return not self._unloaded

    @property
    def weight(self) -> int:
        """Roughly its size in bytes."""
        return 60 * len(self) + self.positions.nbytes + self.passages.weight

    def load_more(self, connection: apsw.Connection) -> None:
        found: list[Any] = []
        while self._unloaded and (room := _LOADED_AT_ONCE - len(found)):
            project, reached = next(iter(self._unloaded.items()))
            older = "project = ? AND (time, row) < (?, ?) ORDER BY time DESC, row DESC LIMIT ?"
            found += (page := _select(connection, older, [project, *reached, room]))
            if len(page) < room:
                del self._unloaded[project]
            else:
                row, time, *_ = page[-1]
                self._unloaded[project] = time, row
        self._replace(connection, [row for row, *_ in found], found)

    def refresh(self, connection: apsw.Connection, changed: Collection[int]) -> None:
        """Reads these rows again."""
        self.project_numbers = list(rows.project_sizes(connection, self._projects))
        in_scope, numbers = rows.among("project", self.project_numbers)
        by_row, listed = rows.among("row", sorted(changed))
        found = _select(connection, f"+{in_scope} AND {by_row}", numbers + listed)
        self._replace(connection, changed, found)

    def holds_any(self, memory_rows: Collection[int]) -> bool:
        return bool(len(self._places_of(memory_rows)))

    def note_use(self, used: Mapping[int, tuple[int, float]]) -> None:
        for row, (uses, time) in used.items():
            places = self._places_of([row])
            self.columns["uses"][places], self.columns["used"][places] = uses, time

    def filter_for(self, connection: apsw.Connection, wanted: Filter) -> IsWanted:
        """Asked about some places only, since judging all would cost as much as the search."""
        kinds = [self._codes.get(kind, -1) for kind in wanted.kinds]
        tags = self._codes_with(set(wanted.tags)) if wanted.tags else []

        def places_where(condition: str, values: Sequence[Value]) -> Places:
            found = connection.execute(f"SELECT row FROM memories WHERE {condition}", values)
            return self._places_of([row for (row,) in found])

        barred = [places_where(*rows.among("id", sorted(wanted.without)))] if wanted.without else []
        barred += [places_where(*rows.marked(wanted.not_marked))] if wanted.not_marked else []
        among = None if wanted.among is None else places_where(*rows.among("id", [*wanted.among]))

        def is_wanted(places: Array) -> Mask:
            mask: Mask = self.columns["present"][places]
            if kinds:
                mask &= np.isin(self.columns["kind"][places], kinds)
            if wanted.tags:
                mask &= np.isin(self.columns["tags"][places], tags)
            if wanted.since is not None:
                mask &= self.columns["time"][places] >= wanted.since
            if wanted.session is not None:
                mask &= self.is_of(wanted.session, places)
            if wanted.before is not None:
                mask &= self.columns["time"][places] < wanted.before
            if wanted.pinned:
                mask &= self.columns["pinned"][places]
            if among is not None:
                mask &= np.isin(places, among)
            for unwanted in filter(len, barred):
                mask &= ~np.isin(places, unwanted, kind="sort")  # for so few, the quickest
            return mask

        return is_wanted

    def recent(self) -> Places:
        """Of the newest memories that come from a session, newest first."""
        return self._recent[:_RECENT]

    def is_of(self, session: str, places: Array) -> Mask:
        mask: Mask = self.columns["session"][places] == self._codes.get(session, -1)
        return mask

    def wholes(
        self, connection: apsw.Connection, places: Places
    ) -> tuple[Matrix, NDArray[dtypes.float64]]:
        """The mean of each memory's passages, and how much of its squared length is only noise."""
        owners, passages = self.passages.of(connection, places)
        is_own = owners == places[:, None]
        counts = np.maximum(is_own.sum(axis=1), 1)
        means = (is_own / counts[:, None]).astype(np.float32) @ passages
        return means, self.passages.noise / counts

    def centre(self, connection: apsw.Connection) -> Matrix:
        """What the scope's passages have in common."""
        share = len(self) / (len(self) + _NEUTRAL_MEMORIES)
        return self.passages.mean(connection) * np.float32(share)

    def _places_of(self, memory_rows: Collection[int]) -> Places:
        clamped = np.minimum(np.array(list(memory_rows), np.int64), len(self.positions) - 1)
        places = self.positions[clamped].astype(np.intp)
        return places[places >= 0]

    def _replace(
        self, connection: apsw.Connection, memory_rows: Collection[int], found: list[Any]
    ) -> None:
        """`found` holds those of the rows that are in the scope."""
        former = self._places_of(memory_rows)
        places = self._places_for([row for row, *_ in found])
        sessions = self.columns["session"][former]
        self._vacate(former)
        if found:
            self._fill(connection, places, found)
        self._link(np.union1d(sessions, self.columns["session"][places]))
        self._rank_recent(places)
        self.mean_length = max(self._total_length / max(len(self), 1), 1)
        if len(former):
            self.newest = float(self.columns["time"].max())
        self.newest = float(self.columns["time"][places].max(initial=self.newest))

    def _places_for(self, memory_rows: list[int]) -> Places:
        """Their own if they have any, or else new ones."""
        self.positions = with_room_for(self.positions, max(memory_rows, default=0) + 2, -1)
        places = self.positions[memory_rows].astype(np.intp)
        start = len(self.columns["row"])
        end = start + int((places < 0).sum())
        places[places < 0] = np.arange(start, end)
        for name, column in self._room.items():
            self._room[name] = with_room_for(column, end)
            self.columns[name] = self._room[name][:end]
        return places

    def _vacate(self, places: Places) -> None:
        columns = self.columns
        if columns["embedded"][places].any():
            self.passages.remove(places)
        self.positions[columns["row"][places]] = -1
        self._count -= len(places)
        self._total_length -= float(columns["length"][places].sum(dtype=np.float64))
        for column in columns.values():
            column[places] = 0

    def _fill(self, connection: apsw.Connection, places: Places, found: list[Any]) -> None:
        columns, (*fields, blobs) = self.columns, zip(*found, strict=True)
        for (name, kind), values in zip(_STORED.items(), fields, strict=True):
            if name in _CODED:
                codes = {t: self._codes.setdefault(t, len(self._codes)) for t in set(values)}
                values = tuple(map(codes.__getitem__, values))
            columns[name][places] = np.array(values, kind)
        counts, keys, signs = unpacked(places, blobs, self.dimensions)
        columns["present"][places], columns["embedded"][places] = True, counts > 0
        columns["previous"][places] = columns["following"][places] = -1
        self.positions[columns["row"][places]] = places
        self._count += len(places)
        self._total_length += float(columns["length"][places].sum(dtype=np.float64))
        whole = self.passages
        if isinstance(whole, WholePassages) and len(whole) + len(keys) > EXACT_PASSAGES:
            self.passages = SignedPassages(self)
            self.passages.add(connection, whole.keys, whole.signs)
        self.passages.add(connection, keys, signs)

    def _link(self, sessions: Array) -> None:
        """Puts the memories of these sessions in order."""
        if not len(sessions := sessions[sessions > 0]):
            return
        row, time, session = (self.columns[name] for name in ("row", "time", "session"))
        # Codes are given out in order, so this range is quick to find and mostly holds few others.
        order = np.flatnonzero((session >= sessions[0]) & (session <= sessions[-1]))
        order = order[np.isin(session[order], sessions)]
        order = order[np.lexsort((row[order], time[order], session[order]))]
        linked = session[order[1:]] == session[order[:-1]]
        previous, following = self.columns["previous"], self.columns["following"]
        previous[order] = following[order] = -1
        previous[order[1:][linked]] = order[:-1][linked]
        following[order[:-1][linked]] = order[1:][linked]

    def _rank_recent(self, changed: Places) -> None:
        """Twice as many are kept as are given, so that a removal seldom needs a look at all."""
        row, time, session = (self.columns[name] for name in ("row", "time", "session"))
        places = np.union1d(self._recent, changed)
        places = places[(session[places] > 0) & (time[places] >= self._recent_since)]
        if len(places) < _RECENT and self._recent_since > -math.inf:
            places, self._recent_since = np.flatnonzero(session), -math.inf
        if len(places) > 2 * _RECENT:
            places = places[smallest(-time[places], 2 * _RECENT)]
            self._recent_since = float(time[places].min())
        self._recent = places[np.lexsort((-row[places], -time[places]))]

    def _codes_with(self, tags: set[str]) -> list[int]:
        in_use = np.flatnonzero(np.bincount(self.columns["tags"], minlength=1)).tolist()
        texts = list(self._codes)
        return [code for code in in_use if tags <= set(json.loads(texts[code] or "[]"))]


def _select(connection: apsw.Connection, condition: str, values: Sequence[Value]) -> list[Any]:
    query = f"SELECT {', '.join(_STORED)}, signs FROM memories WHERE {condition}"
    return connection.execute(query, values).fetchall()
