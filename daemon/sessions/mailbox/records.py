"""The rows of the mailbox's two tables."""

import time
from typing import Any, NamedTuple

import msgspec

SILENT_SECONDS = 120  # a daemon that has not reported for this long has no open sessions

UNREAD, READ, ACKNOWLEDGED, CANCELLED = "unread", "read", "acknowledged", "cancelled"


class Box(NamedTuple):
    """One end of a message. A recipient's empty host or session stands for any."""

    alias: str
    host: str = ""
    session: str = ""

    def __str__(self) -> str:
        return f"{self.alias}@{self.host}" if self.host else self.alias

    def takes(self, address: "Box") -> bool:
        if address.session:
            return address.session == self.session
        return address.alias == self.alias and address.host in ("", self.host)


class Session(msgspec.Struct):
    id: str
    alias: str
    host: str
    name: str  # the alias that it asked for
    folder: str
    daemon: str
    process: str
    since: float
    seen: float  # by its daemon
    ended: float | None = None

    @property
    def box(self) -> Box:
        return Box(self.alias, self.host, self.id)

    @property
    def is_open(self) -> bool:
        return self.ended is None and self.seen > time.time() - SILENT_SECONDS


class Letter(msgspec.Struct):
    id: str
    from_alias: str
    from_host: str
    from_session: str
    to_alias: str
    to_host: str
    to_session: str
    subject: str
    body: str
    sent: float
    status: str
    changed: float
    note: str = ""

    @property
    def sender(self) -> Box:
        return Box(self.from_alias, self.from_host, self.from_session)

    @property
    def recipient(self) -> Box:
        return Box(self.to_alias, self.to_host, self.to_session)


def columns(kind: type[msgspec.Struct]) -> str:
    return ", ".join(kind.__struct_fields__)


def insertion(table: str, row: msgspec.Struct, on_conflict: str = "") -> tuple[Any, ...]:
    places = ", ".join(f"${number + 1}" for number in range(len(row.__struct_fields__)))
    statement = f"INSERT INTO {table} ({columns(type(row))}) VALUES ({places}) {on_conflict}"
    return statement, *msgspec.structs.astuple(row)


ENVELOPES = f"SELECT {columns(Letter).replace('body', 'substr(body, 1, 0)')} FROM mail_messages"
