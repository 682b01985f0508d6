"""How a feature declares where it keeps anyone's words. `turns/forgetting` erases and masks."""

from collections.abc import AsyncIterator, Hashable, Iterable, Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct

from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.runtime import Runtime


class Piece(Struct, kw_only=True):
    """Some text that a store keeps, and can remove without the rest."""

    key: Hashable = None  # by which its store knows it
    text: str  # as people read it, so never JSON; empty for bookkeeping that is not shown
    project: str = ""  # a key; if it is not known, that of `folder` or of the session is taken
    folder: str = ""
    session: str | None = None
    turn: str = ""  # of which it is a record: each goes with the other
    sources: Sequence[str] = ()  # it goes with any of these
    names: Sequence[str] = ()  # by which other pieces name it as their source


class RemainingCopy(Struct, frozen=True):
    """One that remains."""

    where: str
    what: str


class Hint(Struct, frozen=True):
    """Which pieces can matter. A large store may list only those; any other ignores it."""

    projects: frozenset[str] | None = None
    session: str | None = None
    names: frozenset[str] | None = None  # those that have one of these as their turn or source


class Store(Protocol):
    """A place where text is kept. A feature declares it in `Parts.stores`. It matches nothing."""

    @property
    def label(self) -> str:
        """What the user is told that it is, such as "primers"."""

    @property
    def places(self) -> Sequence[str]:
        """Its files as patterns in the state folder, its tables as `FILE:TABLE`, or `job:KIND`."""

    def pieces(self, runtime: Runtime, hint: Hint) -> AsyncIterator[list[Piece]]:
        """Page by page. Its feature may be off, and may never have been on."""

    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> Iterable[RemainingCopy]:
        """Called in every erasure, perhaps with none. Returns the copies that remain."""


class Masked(Struct, kw_only=True):
    left: Sequence[Piece] = ()  # that could not be rewritten, and so are removed
    copies: Sequence[RemainingCopy] = ()


@runtime_checkable
class Rewritable(Protocol):
    """A store that can keep a piece with a secret masked. From any other the piece is removed."""

    async def mask(self, runtime: Runtime, pieces: Sequence[Piece], secret: ExactText) -> Masked:
        """Called in every masking, perhaps with none, and followed by `remove`."""
