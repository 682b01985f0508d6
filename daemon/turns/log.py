"""The turn log's tables in state.db."""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import apsw
import msgspec

from claude_hooks.daemon.turns.machine import launcher_key
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.text import preambles
from claude_hooks.providers.database import Database, Value

SCHEMA = """
    CREATE TABLE turn_log (
        session TEXT NOT NULL, key TEXT NOT NULL, time REAL NOT NULL, position INTEGER,
        open INTEGER NOT NULL, answered REAL, settled REAL, project TEXT NOT NULL, memory TEXT,
        record BLOB NOT NULL, UNIQUE (session, key));
    CREATE INDEX turn_log_by_time ON turn_log (session, time);
    CREATE INDEX turn_log_by_position ON turn_log (session, position);
    CREATE INDEX turn_log_by_project ON turn_log (project, time);
    CREATE INDEX turn_log_by_answer ON turn_log (answered) WHERE answered NOTNULL;
    CREATE INDEX turn_log_by_settling ON turn_log (settled);
    CREATE INDEX turn_log_by_memory ON turn_log (memory) WHERE memory NOTNULL;
    CREATE INDEX turn_log_open ON turn_log (session) WHERE open;
    CREATE TABLE turn_links (name TEXT, turn INTEGER, PRIMARY KEY (name, turn)) WITHOUT ROWID;
    CREATE INDEX turn_links_by_turn ON turn_links (turn);
    CREATE TABLE transcripts_read (session TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID
"""
_LATEST_IN_PLAY = 3
_PAGE = 200
_NO_AGENTS = "key NOT LIKE 'agent-%'"
_LINKED = "rowid IN (SELECT turn FROM turn_links WHERE name IN (SELECT value FROM json_each(?)))"


class Preamble(NamedTuple):
    length: int
    earlier: list[tuple[str, str]]  # the session and key of turns that begin with it too


class TurnLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, turn: Turn) -> None:
        await self._database.run(write, turn)

    async def remove(self, session: str, key: str) -> None:
        await self._database.run(_delete, session, key)

    async def forget(self, turns: Collection[tuple[str, str]]) -> None:
        """By session and key."""
        await self._database.run(_forget, turns)

    async def get(self, source: str) -> Turn | None:
        session, _, key = source.partition("/")
        return next(iter(await self._select("session = ? AND key = ?", session, key)), None)

    async def latest(self, session: str, count: int) -> list[Turn]:
        """Newest first, without subagents' turns and those that are left out."""
        turns = await self._select(f"session = ? AND {_NO_AGENTS}", session, limit=count)
        return [turn for turn in turns if not turn.left_out and not turn.machine]

    async def before(self, turn: Turn) -> Turn | None:
        """The one that it follows in its session."""
        return next(iter(await self._earlier(turn)), None)

    async def steps_of(self, session: str, task: str) -> list[Turn]:
        """Oldest first."""
        link = json.dumps([_by_task(task)])
        found = await self._select(f"{_LINKED} AND +session = ?", link, session)
        return [turn for turn in reversed(found) if not turn.left_out]

    async def last_step_before(self, turn: Turn) -> Turn | None:
        """Chores in between are passed over."""
        return next((one for one in await self._earlier(turn) if one.memory), None)

    async def _earlier(self, turn: Turn) -> list[Turn]:
        """Newest first. The turn itself need not be in the log yet."""
        condition = f"session = ? AND time <= ? AND {_NO_AGENTS}"
        recent = await self._select(condition, turn.session, turn.time, limit=10)
        keys = [one.key for one in recent]
        earlier = recent[keys.index(turn.key) + 1 :] if turn.key in keys else recent
        # What follows a turn that was forgotten or opted out answers that turn, and no earlier one.
        unbroken = takewhile(_may_be_answered, earlier)
        return [one for one in unbroken if not one.left_out and not one.machine]

    async def count_before(self, session: str, key: str, time: float) -> int:
        """How many turns a session had when this one began, whether that is logged yet or not."""
        query = """SELECT count(*) FROM turn_log
            WHERE session = ? AND key != ? AND time < ? AND key NOT LIKE 'agent-%'"""
        return int((await self._database.query(query, session, key, time))[0][0])

    async def chores_with_setbacks(self, project: str, among_latest: int) -> list[Turn]:
        latest = "SELECT rowid FROM turn_log WHERE project = ? ORDER BY time DESC LIMIT ?"
        condition = f"""rowid IN ({latest}) AND +memory ISNULL AND instr(record, '"setbacks":')"""
        return await self._select(condition, project, among_latest)

    async def following(self, turn: Turn, count: int) -> list[Turn]:
        """Oldest first, in any session of its project."""
        condition = "project = ? AND time >= ?"
        order = "time, position"
        return await self._select(condition, turn.project, turn.time, order=order, limit=count + 1)

    async def memories_before(self, project: str, time: float, count: int) -> list[str]:
        """The ids of those of a project's last `count` steps up to then, newest first."""
        query = """SELECT memory FROM turn_log WHERE project = ? AND time <= ? AND +memory NOTNULL
            ORDER BY time DESC LIMIT ?"""
        rows = await self._database.query(query, project, time, count)
        return list(dict.fromkeys(memory for (memory,) in rows))

    async def still_open(self, sessions: Collection[str], or_before: float = 0) -> list[Turn]:
        """Those of these sessions, and any that began before that time."""
        condition = "open AND (time < ? OR session IN (SELECT value FROM json_each(?)))"
        return await self._select(condition, or_before, json.dumps(list(sessions)))

    async def sessions_with_open_turns(self) -> list[str]:
        rows = await self._database.query("SELECT DISTINCT session FROM turn_log WHERE open")
        return [session for (session,) in rows]

    async def last_settled(self) -> float:
        query = "SELECT settled FROM turn_log WHERE settled > 0 AND +memory NOTNULL"
        rows = await self._database.query(f"{query} ORDER BY settled DESC LIMIT 1")
        return float(rows[0][0]) if rows else 0

    async def settled_after(self, moment: float, count: int) -> list[Turn]:
        """Oldest first, of those that have a memory."""
        condition = "settled > ? AND +memory NOTNULL"
        return await self._select(condition, moment, order="settled", limit=count)

    async def named(self, sources: Collection[str], memories: Collection[str]) -> list[Turn]:
        """Those with one of these sources, or one of these memories."""
        pairs = json.dumps([source.split("/", 1) for source in sources if "/" in source])
        by_source = "(session, key) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))"
        by_memory = "memory IN (SELECT value FROM json_each(?))"
        found = await self._select(by_source, pairs)
        return found + await self._select(by_memory, json.dumps(list(memories)))

    async def pages(self, session: str | None = None) -> AsyncIterator[list[Turn]]:
        last = session or "", ""
        condition = "session = ? AND key > ?" if session else "(session, key) > (?, ?)"
        while page := await self._select(condition, *last, order="session, key", limit=_PAGE):
            yield page
            last = page[-1].session, page[-1].key

    async def answered_near(self, moment: float, seconds: float) -> list[Turn]:
        """Nearest first."""
        found = await self._select("answered BETWEEN ? AND ?", moment - seconds, moment + seconds)
        return sorted(found, key=lambda turn: abs((turn.answered or 0) - moment))

    async def sessions_starting(self, prefix: str) -> list[str]:
        query = "SELECT DISTINCT session FROM turn_log WHERE instr(session, ?) = 1"
        return [session for (session,) in await self._database.query(query, prefix)]

    async def last_session(self, projects: list[str]) -> str:
        among = "project IN (SELECT value FROM json_each(?))"
        turns = await self._select(among, json.dumps(projects), limit=50)
        attended = [turn for turn in turns if not turn.unattended]
        return "".join(turn.session for turn in (attended or turns)[:1])

    async def last_read(self, session: str) -> Turn | None:
        """The turn that holds the furthest segment of the session's transcript."""
        condition = "session = ? AND position NOTNULL"
        found = await self._select(condition, session, order="position DESC", limit=1)
        return found[0] if found else None

    async def in_play(self, session: str, names: Collection[str]) -> dict[str, Turn]:
        """By key: the session's latest turns, and those that events with these links concern."""
        return await self._database.run(_in_play, session, names)

    async def is_in_another_session(self, session: str, prompt_id: str) -> bool:
        query = f"SELECT 1 FROM turn_log WHERE {_LINKED} AND +session != ? LIMIT 1"
        return bool(await self._database.query(query, json.dumps([by_id(prompt_id)]), session))

    async def preamble_of(self, prompt: str) -> Preamble:
        """The longest beginning that enough different prompts share, this one among them."""
        if not (openings := preambles.openings_of(prompt)):
            return Preamble(0, [])
        return await self._database.run(_preamble_of, prompt, openings)

    async def sizes_read(self) -> dict[str, int]:
        """Of each session's transcript, when it was last read."""
        return dict(await self._database.query("SELECT session, size FROM transcripts_read"))

    async def note_read(self, session: str, size: int) -> None:
        await self._database.query("REPLACE INTO transcripts_read VALUES (?, ?)", session, size)

    async def drop_chores(self, session: str) -> None:
        """Once its transcript is gone, a record with no memory has nothing left to keep out."""
        query = "SELECT key FROM turn_log WHERE session = ? AND memory ISNULL AND NOT open"
        for (key,) in await self._database.query(query, session):
            await self.remove(session, key)

    async def drop_sizes_read(self, sessions: Collection[str]) -> None:
        query = "DELETE FROM transcripts_read WHERE session IN (SELECT value FROM json_each(?))"
        await self._database.query(query, json.dumps(list(sessions)))

    async def _select(
        self, condition: str, *values: Value, order: str = "", limit: int = -1
    ) -> list[Turn]:
        return await self._database.run(_select, condition, *values, order=order, limit=limit)


def by_id(prompt_id: str) -> str:
    return f"id:{prompt_id}"


def by_call(call: str) -> str:
    return f"call:{call}"


def by_parent(line: str) -> str:
    return f"after:{line}"


def by_last_line(line: str) -> str:
    """Only of a rewound turn, which a later one may yet follow."""
    return f"until:{line}"


def _by_task(key: str) -> str:
    return f"task:{key}"


def write(connection: apsw.Connection, turn: Turn) -> None:
    _delete(connection, turn.session, turn.key)
    starts = [segment.start for segment in turn.segments if segment.end and not turn.agent]
    row = (turn.session, turn.key, turn.time, max(starts, default=None), turn.open, turn.answered)
    connection.execute(
        "INSERT INTO turn_log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (*row, turn.settled, turn.project, turn.memory, msgspec.json.encode(turn)),
    )
    number = connection.last_insert_rowid()
    links = [(name, number) for name in set(_links_of(turn))]
    connection.executemany("INSERT OR IGNORE INTO turn_links VALUES (?, ?)", links)


def opening_prompt(turn: Turn) -> str:
    """With its preamble. Empty if no host could have put one there."""
    first = msgspec.structs.replace(turn, preamble=0).utterances[:1]
    prompts = (one for one in first if one.role == "prompt" and not turn.left_out)
    return "".join(one.text for one in prompts if one.author not in ("agent", "model"))


def _links_of(turn: Turn) -> Iterator[str]:
    """The names under which a later event can find it."""
    yield by_id(turn.key)
    if turn.step:
        yield _by_task(turn.step.task)
    yield from (by_id(note.prompt_id) for note in turn.notes if note.prompt_id)
    for segment in turn.segments:
        yield by_id(segment.id)
        yield from map(by_call, segment.background_calls)
        if turn.branch_state == "rewound" and segment.last_line:
            yield by_last_line(segment.last_line)
    if turn.segments and turn.segments[0].parent and not turn.agent:
        yield by_parent(turn.segments[0].parent)
    prompt = opening_prompt(turn)
    for opening, length in preambles.openings_of(prompt).items():
        yield f"opening:{opening}:{preambles.hash_of_rest(prompt, length)}"


def _delete(connection: apsw.Connection, session: str, key: str) -> None:
    query = "DELETE FROM turn_log WHERE session = ? AND key = ? RETURNING rowid"
    for row in connection.execute(query, (session, key)).fetchall():
        connection.execute("DELETE FROM turn_links WHERE turn = ?", row)


def _forget(connection: apsw.Connection, turns: Collection[tuple[str, str]]) -> None:
    query = f"SELECT session, time FROM turn_log WHERE session = ? AND key = ? AND {_NO_AGENTS}"
    gaps = [gap for turn in turns for gap in connection.execute(query, turn)]
    for session, key in turns:
        _delete(connection, session, key)
    for gap in gaps:
        for before in _select(
            connection, f"session = ? AND time <= ? AND {_NO_AGENTS}", *gap, limit=1
        ):
            if not before.precedes_gap:
                write(connection, msgspec.structs.replace(before, precedes_gap=True))


def _may_be_answered(turn: Turn) -> bool:
    return turn.left_out in ("", "rewound") and not turn.precedes_gap


def _select(
    connection: apsw.Connection, condition: str, *values: Value, order: str = "", limit: int = -1
) -> list[Turn]:
    order = order or "time DESC, position DESC"
    query = f"SELECT session, key, record FROM turn_log WHERE {condition} ORDER BY {order} LIMIT ?"
    turns = []
    rows: list[Any] = connection.execute(query, (*values, limit)).fetchall()
    for session, key, record in rows:
        try:
            turns.append(msgspec.json.decode(record, type=Turn))
        except (msgspec.DecodeError, UnicodeError):
            # Damage that SQLite has no checksum to notice. Recovery reads its transcript again.
            _delete(connection, session, key)
            connection.execute("DELETE FROM transcripts_read WHERE session = ?", (session,))
    return turns


def _in_play(connection: apsw.Connection, session: str, names: Collection[str]) -> dict[str, Turn]:
    def linked(names: Collection[str]) -> list[Turn]:
        return _select(connection, f"{_LINKED} AND +session = ?", json.dumps(list(names)), session)

    turns = linked(names)
    # A rewind abandons all since the turn that it replaces.
    replaced = [
        turn.segments[0].start
        for turn in turns
        if turn.segments and by_parent(turn.segments[0].parent) in names
    ]
    if any(turn.branch_state == "rewound" for turn in turns):
        replaced.append(0)  # its whole branch may be taken up again
    if replaced:
        span = "session = ? AND position >= ?"
        turns += _select(connection, span, session, min(replaced), order="position")
    turns += _select(connection, "session = ? AND open", session)
    turns += _select(connection, "session = ?", session, limit=_LATEST_IN_PLAY)
    # A subagent's turn is linked under its launcher's id, so this finds each from the other.
    turns += linked({by_id(launcher_key(turn) or turn.key) for turn in turns})
    return {turn.key: turn for turn in turns}


def _preamble_of(connection: apsw.Connection, prompt: str, openings: dict[str, int]) -> Preamble:
    query = """SELECT name, session, key FROM turn_links JOIN turn_log ON turn_log.rowid = turn
        WHERE name > ?1 AND name < ?1 || '~' LIMIT 20"""
    for opening, length in reversed(openings.items()):
        turns_by_rest: dict[str, list[tuple[str, str]]] = defaultdict(list)
        turns_by_rest[preambles.hash_of_rest(prompt, length)] = []
        for name, session, key in connection.execute(query, (f"opening:{opening}:",)):
            turns_by_rest[name.rpartition(":")[2]].append((session, key))
        if len(turns_by_rest) >= preambles.REPEATS:
            return Preamble(length, [one for turns in turns_by_rest.values() for one in turns])
    return Preamble(0, [])
