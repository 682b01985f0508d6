"""The indexes of the scopes in use."""

from collections import OrderedDict
from collections.abc import Collection, Mapping

import apsw

from claude_hooks.providers.memory import rows
from claude_hooks.providers.memory.index.scope import Index

ProjectKeys = tuple[str, ...] | None  # None for all

_CACHE_BYTES = 48 << 20
_ALWAYS_KEPT = 2


class Indexes:
    """Belongs to the reading thread, but for `is_loaded`."""

    def __init__(self) -> None:
        self._cache: OrderedDict[ProjectKeys, Index] = OrderedDict()

    def is_loaded(self, projects: ProjectKeys) -> bool:
        index = self._cache.get(projects)
        return index is not None and index.is_loaded

    def load_more(self, connection: apsw.Connection, projects: ProjectKeys) -> Index:
        """One step, if there is any left to take."""
        if projects not in self._cache:
            self._cache[projects] = Index(connection, projects)
        self._cache.move_to_end(projects)
        if not (index := self._cache[projects]).is_loaded:
            try:
                index.load_more(connection)
            except BaseException:
                del self._cache[projects]
                raise
            self._drop_least_used()
        return index

    def whole(self, connection: apsw.Connection, projects: ProjectKeys) -> Index:
        while not (index := self.load_more(connection, projects)).is_loaded:
            pass
        return index

    def refresh(self, connection: apsw.Connection, changed: Collection[int]) -> None:
        try:
            projects = rows.projects_of(connection, changed)
            for scope, index in self._cache.items():
                if scope is None or not projects.isdisjoint(scope) or index.holds_any(changed):
                    index.refresh(connection, changed)
        except BaseException:
            self.clear()
            raise

    def note_use(self, used: Mapping[int, tuple[int, float]]) -> None:
        for index in self._cache.values():
            index.note_use(used)

    def clear(self) -> None:
        self._cache.clear()

    def _drop_least_used(self) -> None:
        """The largest is not counted, or a visit to two small projects would cost its loading.

        One that is being loaded stays, or several large ones would never all be done.
        """
        for scope in list(self._cache)[:-_ALWAYS_KEPT]:
            *weights, _ = sorted(index.weight for index in self._cache.values())
            if sum(weights) > _CACHE_BYTES and self._cache[scope].is_loaded:
                del self._cache[scope]
