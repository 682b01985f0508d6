"""What each session and subagent already holds, so that nothing is said to it twice."""

import json
import time
from collections.abc import Collection

from claude_hooks.daemon.core.recent import Recent
from claude_hooks.providers.database import Database, Migration

_CACHED_SESSIONS = 256
_KEPT_SECONDS = 90 * 24 * 3600
# Added to the agent of an item that is no longer held. Its transcript still has it, and `forget`
# must be able to name that.
_EARLIER = " earlier"
_RELEASE = f"UPDATE OR REPLACE seen SET agent = agent || '{_EARLIER}' WHERE"
_AMONG = "item IN (SELECT value FROM json_each(?))"

MIGRATIONS = (
    Migration(
        "seen",
        """CREATE TABLE seen (session TEXT, agent TEXT, item TEXT, time REAL NOT NULL,
            PRIMARY KEY (session, agent, item)) WITHOUT ROWID""",
    ),
)


class Seen:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: Recent[tuple[str, str], set[str]] = Recent(_CACHED_SESSIONS)

    async def items(self, session: str, agent: str = "") -> set[str]:
        holder = session, agent
        if holder not in self._cache:
            rows = await self._database.query(
                "SELECT item FROM seen WHERE session = ? AND agent = ?", *holder
            )
            self._cache.setdefault(holder, set()).update(item for (item,) in rows)
        self._cache.move_to_end(holder)
        return self._cache[holder]

    def begin(self, session: str, agent: str = "") -> None:
        """A new session holds nothing, which spares each of its first handlers a query."""
        self._cache.renewed((session, agent), set())

    async def add(self, session: str, agent: str, items: Collection[str]) -> None:
        if not session or not items:
            return
        (await self.items(session, agent)).update(items)
        rows = [(session, agent, item, time.time()) for item in items]
        insert = "INSERT OR REPLACE INTO seen VALUES (?, ?, ?, ?)"
        await self._database.run(lambda connection: connection.executemany(insert, rows).get)

    async def reset(self, session: str, agent: str = "") -> None:
        await self._database.query(f"{_RELEASE} session = ? AND agent = ?", session, agent)
        self._cache[session, agent] = set()

    async def remove_session(self, session: str) -> None:
        await self._database.query("DELETE FROM seen WHERE session = ?", session)
        self._cache.pop((session, ""), None)

    async def drop(self, items: Collection[str]) -> None:
        """From every session, so that they can be given again."""
        query = f"{_RELEASE} {_AMONG} AND agent NOT LIKE '%{_EARLIER}'"
        await self._database.query(query, json.dumps(list(items)))
        for held in self._cache.values():
            held.difference_update(items)

    async def holders(self, items: Collection[str]) -> set[tuple[str, str]]:
        """Each session and agent that was ever given one of these."""
        query = f"SELECT session, agent FROM seen WHERE {_AMONG}"
        rows = await self._database.query(query, json.dumps(list(items)))
        return {(session, agent.removesuffix(_EARLIER)) for session, agent in rows}

    async def prune(self) -> None:
        await self._database.query("DELETE FROM seen WHERE time < ?", time.time() - _KEPT_SECONDS)
