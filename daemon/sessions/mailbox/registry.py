"""This daemon's sessions and their unread mail: in memory for hooks, and kept in step."""

import asyncio
import hashlib
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

import apsw
from msgspec import Struct, field

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.config import PgvectorConfig
from claude_hooks.daemon.sessions import presence
from claude_hooks.daemon.sessions.mailbox import MailboxConfig
from claude_hooks.daemon.sessions.mailbox.addresses import as_alias, free_alias
from claude_hooks.daemon.sessions.mailbox.records import (
    ACKNOWLEDGED,
    ENVELOPES,
    UNREAD,
    Box,
    Letter,
    Session,
    columns,
    insertion,
)
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.mail import LocalTables, SharedTables, Tables

_PROBLEM = "mailbox.store"
_ROUND_SECONDS, _RETRY_SECONDS, _LONGEST_ROUND = 20, 3, 30
_DAY = 86400
_REPLACING = "ON CONFLICT (id) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in Session.__struct_fields__[1:]
)


class Member(Struct):
    id: str
    name: str
    folder: str
    process: str
    alias: str = ""  # until it is registered
    title: str | None = None  # the session's, as last seen
    active: float = field(default_factory=time.time)
    news: list[Letter] = []  # its unread mail, and receipts for its own

    @property
    def has_gone(self) -> bool:
        return presence.has_died(self.process) if self.process else self.active < time.time() - _DAY


class MailRegistry:
    def __init__(self, runtime: Runtime) -> None:
        self.members: dict[str, Member] = {}
        self.sessions: list[Session] = []  # of all machines, as of the last round
        self.tables: Tables = LocalTables(runtime.database)
        self.host = self.fault = ""
        self._runtime = runtime
        place = f"{presence.machine_name()} {runtime.state}"
        self._daemon = hashlib.sha256(place.encode(errors="replace")).hexdigest()[:16]
        self._left: set[str] = set()
        self._address: object = None
        self._pruned = 0.0
        self._due, self._in_round = asyncio.Event(), asyncio.Lock()
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        config, shared = self._runtime.config[MailboxConfig], self._runtime.config[PgvectorConfig]
        dsn = config.dsn or shared.dsn * (config.share and shared.enabled)
        host = as_alias(config.host) or as_alias(presence.machine_name())
        if (address := (dsn, shared.schema, host)) == self._address:
            return
        await self.stop()
        self._address, self.host, self.fault = address, host, ""
        # A schema of its own, since restoring a backup of memory replaces that one.
        local = LocalTables(self._runtime.database)
        self.tables = SharedTables(dsn, f"{shared.schema}_mail") if dsn else local
        self._task = self._runtime.spawn(self._keep_in_step())

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self._task = self._address = None
        self.tables.close()

    def box_of(self, member: Member) -> Box:
        return Box(member.alias, self.host, member.id)

    def join(self, member: Member) -> None:
        for other in list(self.members.values()):  # as after /clear
            if other.process == member.process != "":
                self.leave(other.id)
        self._left.discard(member.id)
        self.members[member.id] = member
        self._due.set()

    def leave(self, session: str) -> None:
        self.members.pop(session, None)
        self._left.add(session)
        self._due.set()

    def rename(self, member: Member, name: str) -> None:
        member.name = name
        self._due.set()

    async def catch_up(self) -> None:
        """Raises a UserError if the store is away."""
        async with self._in_round:
            try:
                async with asyncio.timeout(_LONGEST_ROUND):
                    await self.tables.connect(self._due.set)
                    await self._register()
                    await self._fetch()
            except (ProviderError, TimeoutError, apsw.Error) as error:
                self.tables.close()
                self.fault = cause_of(error)
                raise UserError(
                    f"the mailbox in {self.tables.place} is away: {self.fault}"
                ) from None
        self.fault = ""
        self._runtime.problems.clear(_PROBLEM)

    async def try_to_catch_up(self) -> None:
        was_away = self.fault
        try:
            await self.catch_up()
        except UserError as error:
            if was_away:  # else a kept connection may have gone stale
                fix = "start the server, or correct its dsn; no mail is lost meanwhile"
                self._runtime.problems.report_outage(_PROBLEM, f"T{str(error)[1:]}", fix)

    async def after_change(self) -> None:
        """The change itself is made, whatever happens here."""
        with suppress(ProviderError):
            await self.tables.announce_change()
        await self.try_to_catch_up()

    async def _keep_in_step(self) -> None:
        while True:
            self._due.clear()
            await self.try_to_catch_up()
            if self.fault:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), _ROUND_SECONDS if self.members else None)
            await self._runtime.jobs.give_way()

    async def _register(self) -> None:
        query, now = self.tables.query, time.time()
        rows = await query(f"SELECT {columns(Session)} FROM mail_sessions ORDER BY seen")
        sessions = {row[0]: Session(*row) for row in rows}
        own = [one for one in sessions.values() if one.daemon == self._daemon and not one.ended]
        for one in own:  # after a restart
            if one.id not in self.members and one.id not in self._left:
                self.members[one.id] = Member(one.id, one.name, one.folder, one.process, one.alias)
        for member in [one for one in self.members.values() if one.has_gone]:
            del self.members[member.id]
        self._left &= {one.id for one in own}
        for one in own:
            if one.id not in self.members:
                await query("UPDATE mail_sessions SET ended = $1 WHERE id = $2", now, one.id)
                one.ended = now
        holders = Counter(one.alias for one in sessions.values() if self._holds_alias(one))
        for member in list(self.members.values()):
            known = sessions.get(member.id)
            settled = known and known.name == member.name and self._holds_alias(known)
            if known and settled and holders[known.alias] == 1:
                member.alias = known.alias
            else:
                member.alias = self._alias_for(member, sessions.values())
            await self._enter(member, sessions)
        self.sessions = list(sessions.values())
        if self._pruned < now - _DAY:
            await self._prune(now - _DAY * self._runtime.config[MailboxConfig].kept_days)
            self._pruned = now

    def _holds_alias(self, session: Session) -> bool:
        """Our own count as open however long this machine has slept."""
        ours = session.daemon == self._daemon and not session.ended
        return session.host == self.host and (ours or session.is_open)

    def _alias_for(self, member: Member, sessions: Collection[Session]) -> str:
        taken = {one.alias for one in sessions if one.id != member.id and self._holds_alias(one)}
        earlier = [
            one.alias
            for one in sessions
            if one.id == member.id or one.process == member.process != ""
            if (one.host, one.name) == (self.host, member.name)
        ]
        return free_alias(member.name, taken, "".join(earlier[-1:]))

    async def _enter(self, member: Member, sessions: dict[str, Session]) -> None:
        now, known = time.time(), sessions.get(member.id)
        row = Session(
            *(member.id, member.alias, self.host, member.name, member.folder, self._daemon),
            process=member.process,
            since=known.since if known and not known.ended else now,
            seen=known.seen if known and abs(now - known.seen) < _ROUND_SECONDS / 2 else now,
        )
        if known and not known.ended and known.alias != row.alias:  # its mail goes with it
            await self.tables.query(
                "UPDATE mail_messages SET to_alias = $1, to_host = $2 WHERE to_alias = $3"
                " AND to_host IN ('', $2) AND (status = $4 OR changed >= $5)",
                *(row.alias, self.host, known.alias, UNREAD, known.since),
            )
        if row != known:
            await self.tables.query(*insertion("mail_sessions", row, _REPLACING))
            sessions[member.id] = row

    async def _fetch(self) -> None:
        wanted = "status = $1 OR (status = $2 AND changed > $3)"
        rows = await self.tables.query(
            f"{ENVELOPES} WHERE {wanted} ORDER BY sent", UNREAD, ACKNOWLEDGED, time.time() - _DAY
        )
        messages = [Letter(*row) for row in rows]
        for member in self.members.values():
            takes = self.box_of(member).takes
            member.news = [
                one
                for one in messages
                if (takes(one.recipient) if one.status == UNREAD else one.from_session == member.id)
            ]

    async def _prune(self, before: float) -> None:
        query = self.tables.query
        await query("DELETE FROM mail_messages WHERE status != $1 AND changed < $2", UNREAD, before)
        await query("DELETE FROM mail_sessions WHERE seen < $1", before)
