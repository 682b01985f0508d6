"""The one rule for whether a `forget` means a piece of kept text. Pure.

Pieces are linked by names. A turn's name is `SESSION/PROMPT`, and a memory's is `memory:ID`. A
feature may make up others, with a prefix of its own.
"""

import re
from functools import cached_property

from msgspec import Struct

from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.terms import is_unspaced, unaccented

ANYTHING = "*"  # the source of a copy that may hold any other piece

# Where a word begins although no space shows it: in camelCase, and after a written-out `\n`.
_HIDDEN_BREAK = lazy_regex(r"(?<=[a-z])(?=[A-Z])|(?<=\\[nrt])")


def memory_name(memory_id: str) -> str:
    return f"memory:{memory_id}"


def any_turn_of(session: str) -> str:
    """The source of what belongs to a session, and cannot say to which of its turns."""
    return f"{session}/*"


def taken_along(piece: Piece) -> set[str]:
    """The names that go when it goes."""
    names = {ANYTHING, *piece.names}
    if piece.turn:
        names.add(piece.turn)
    if piece.turn and piece.session:
        names.add(any_turn_of(piece.session))
    return names


class Criteria(Struct, frozen=True, dict=True):
    """Each field that is set narrows it. By exact words: an erasure must be predictable."""

    words: tuple[str, ...] = ()  # from `words_of`
    projects: frozenset[str] | None = None  # with their earlier keys
    session: str | None = None
    exact: ExactText | None = None  # a secret, in place of words

    def finds(self, piece: Piece) -> bool:
        if self.session not in (None, piece.session):
            return False
        # A line of the log has no project. Words can find it, and a project alone cannot.
        is_anywhere = bool(self.words) and not piece.project
        if self.projects is not None and piece.project not in self.projects and not is_anywhere:
            return False
        return self.is_in(piece.text)

    def is_in(self, text: str) -> bool:
        if self.exact:
            return self.exact.is_in(text)
        if not self.words:
            return True
        folded = _folded(text)
        if not all(word in folded for word in self.words):  # nearly always, and quick to tell
            return False
        folded += " " + _folded(_HIDDEN_BREAK.sub(" ", text))
        return all(pattern.search(folded) for pattern in self._patterns)

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        return list(map(_word_pattern, self.words))


class Selection(Struct, frozen=True):
    """What a search finds, and whatever is made from something with one of these names."""

    search: Criteria | None = None
    names: frozenset[str] = frozenset()

    def means(self, piece: Piece) -> bool:
        if piece.turn in self.names or not self.names.isdisjoint(piece.sources):
            return True
        return self.search is not None and self.search.finds(piece)


def words_of(query: str) -> tuple[str, ...]:
    return tuple(_folded(query).split())


def _folded(text: str) -> str:
    return unaccented(text).casefold()


def _word_pattern(word: str) -> re.Pattern[str]:
    escaped = re.escape(word)
    if is_unspaced(word):
        return re.compile(escaped)
    # The word comes first, since a pattern that begins with plain text is searched much faster.
    return re.compile(rf"{escaped}(?<![^\W_]{escaped})(?![^\W_])")
