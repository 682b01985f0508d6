"""Memory back ends: places besides the local store that are written to and searched.

These types are public. docs/details/backends.md says how to add one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from claude_hooks.providers.embedding import Vector
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.vectors import Matrix


class Space(NamedTuple):
    """Of the vectors in use. Its name is empty while there is no embedder."""

    name: str
    dimensions: int


@dataclass(frozen=True)
class Change:
    id: str
    memory: Memory | None  # None once it is gone
    vectors: Matrix | None = None  # one for each passage, if they are ready
    forgotten: bool = False  # gone at the user's wish, rather than merged into another
    version: int = 0  # higher with each change of the memory


@dataclass(frozen=True)
class Search:
    text: str
    projects: tuple[str, ...] | None  # None for all
    limit: int
    space: Space = Space("", 0)  # noqa: RUF009
    vector: Vector | None = None


@dataclass(frozen=True)
class Found:
    """Its memory's project is empty if it is not known. metadata["cwd"] may then place it."""

    memory: Memory
    cosine: float | None = None  # with the search's vector; without one, the daemon embeds it
    passage: int = 0


class Backend(Protocol):
    """The caller sets time limits, by cancelling. Faults are ProviderErrors."""

    @property
    def erases(self) -> bool:
        """Whether it can remove or replace what it holds."""

    async def connect(self) -> str:
        """Called first, and again after each failure. Returns a few words for `doctor`."""

    async def store(self, changes: Sequence[Change], space: Space) -> None:
        """Idempotent: after a failure the same changes come again."""

    async def search(self, search: Search) -> list[Found]:
        """Best first. The daemon scores them, and drops those of other projects."""

    async def close(self) -> None: ...


@runtime_checkable
class Listable(Protocol):
    """One that `memory migrate` can copy from."""

    async def everything(self) -> list[Memory]: ...


class Position(NamedTuple):
    """In a shared store's order of changes. A new or restored store has a new epoch."""

    epoch: str = ""
    number: int = 0


@dataclass(frozen=True)
class Page:
    changes: list[Change]
    reached: Position
    head: int
    identity: str  # of the store; a restore brings back the backup's
    restarted: bool  # the position asked for was not this store's, so it began at the first
    lost: Sequence[str] = ()  # ids that it once had and now lacks, to be sent again


class BehindError(Exception):
    """Another machine has changed one of the same memories; take its changes first."""


@runtime_checkable
class Shared(Protocol):
    """One that holds whole records, which every machine that uses it keeps in step with.

    Not public yet.
    """

    async def changes(self, after: Position, space: Space) -> Page: ...

    async def commit(self, changes: Sequence[Change], space: Space, seen: Position) -> Position:
        """As `store`, but raises BehindError. Returns what the caller has now seen."""

    def watch(self, on_change: Callable[[], object]) -> None:
        """It is called when another machine may have changed something."""
