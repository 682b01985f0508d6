"""What the memory feature tells the others, which therefore need not watch sessions themselves."""

from msgspec import Struct

from .ledger import Entry


class TurnSettled(Struct, frozen=True):
    """A turn that no opt-out covers, redacted. The same one may be told again, and grown.

    `entry.memory` is None for a chore. Capture waits for the listeners, so slow work is a job.
    """

    entry: Entry


class SessionSettled(Struct, frozen=True):
    """It has ended, and its turns are in the ledger."""

    session: str
