"""What the turn log tells the features, which therefore need not watch sessions themselves.

Only admitted turns are told of. Capture waits for the listeners, so slow work is a job.
"""

from msgspec import Struct

from claude_hooks.daemon.turns.record import Turn


class TurnBegan(Struct, frozen=True):
    """It is still open, and little may be known of it but its prompt."""

    turn: Turn


class TurnSettled(Struct, frozen=True):
    """The same turn is told again when it has grown, or when the user has edited its memory."""

    turn: Turn


class TurnsImported(Struct, frozen=True):
    """In place of `TurnSettled`, for old transcripts' turns. Each import tells the oldest first."""

    turns: list[Turn]


class SessionSettled(Struct, frozen=True):
    """It has ended, and its turns are in the log."""

    session: str
