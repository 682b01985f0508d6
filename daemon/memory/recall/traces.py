"""A trace of each thing that Claude was given, for `why` and the report.

A trace is stored without anyone's words: it names its turn and its memories, and their texts are
looked up when it is shown. So redaction, opt-outs and `forget` need not reach it a second time.
"""

import asyncio
import json
from collections import deque
from collections.abc import Collection, Sequence

import apsw
import msgspec
from msgspec import Struct

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.search.search import LOCAL
from claude_hooks.providers.database import Migration, Value
from claude_hooks.providers.memory.rows import among

SUBJECT_CHARS = 4000
KEPT, KEPT_WITH_SEARCH = 100_000, 2000  # traces; the candidates take most of the room
COMPACTION, TOOL_ANSWER, OPENED = "compaction", "tool answer", "opened"

MIGRATION = Migration(
    "traces",
    """CREATE TABLE traces (number INTEGER PRIMARY KEY, time REAL NOT NULL, project TEXT NOT NULL,
        session TEXT NOT NULL, occasion TEXT NOT NULL, trace BLOB NOT NULL, search BLOB);
    CREATE INDEX traces_by_time ON traces (time);
    CREATE INDEX traces_by_place ON traces (project, session)""",
)

_HELD = 50
_ON_A_FILE = ("is gone", "has changed a lot")  # how the reasons end that begin with a file's name


class Candidate(Struct, omit_defaults=True):
    id: str
    verdict: str = ""  # why it was left out; empty if it was chosen
    score: float | None = None  # all four are None for one that no search ranked
    cosine: float | None = None
    keywords: float | None = None
    evidence: float | None = None  # the chance that it helps
    stale: str | None = None
    is_rival: bool = False  # it was chosen only because it may overturn another
    backends: tuple[str, ...] = (LOCAL,)  # that found it


class Search(Struct, kw_only=True, omit_defaults=True):
    """What recall looked at. Its handler leaves this in `Call.shared`."""

    subject: str = ""  # the prompt, error or path. It is not redacted, and is never stored
    candidates: list[Candidate] = []
    evidence_needed: float | None = None
    milliseconds: float = 0
    passed_over: str = ""  # why nothing was searched for
    hyde: bool = False  # whether a hypothetical answer widened the search


class Trace(Struct, kw_only=True, omit_defaults=True):
    time: float
    occasion: str
    project: str
    session: str = ""
    agent: str = ""
    turn: str = ""  # its source
    delivered: bool = True
    tokens: dict[str, int] = {}  # by source
    memories: dict[str, int] = {}  # the tokens of each that was given, by id
    rules: list[str] = []  # those of them that came as rules or pins
    number: int = 0  # once it is stored
    search: Search | None = None

    def evidence_for(self, memory_id: str) -> float | None:
        candidates = self.search.candidates if self.search else []
        return next((one.evidence for one in candidates if one.id == memory_id), None)


class Traces:
    def __init__(self, runtime: Runtime) -> None:
        self.recent: deque[Trace] = deque(maxlen=_HELD)  # these still have their subjects
        self._runtime = runtime
        self._writing = asyncio.Lock()

    async def add(self, trace: Trace) -> None:
        if trace.search:
            self.recent.append(trace)
        async with self._writing:
            await self._runtime.jobs.give_way()
            trace.number = await self._runtime.database.run(_insert, trace)

    async def latest(
        self, projects: Sequence[str] | None, session: str, count: int, skip: int = 0
    ) -> list[Trace]:
        """Of hooks, newest first. `session` is the start of an id."""
        condition, values = _of_projects(projects)
        return await self._select(
            f"""{condition} AND substr(session, 1, length(?)) = ? AND occasion NOT IN (?, ?)
            ORDER BY number DESC LIMIT ? OFFSET ?""",
            [*values, session, session, TOOL_ANSWER, OPENED, count, skip],
        )

    async def between(
        self, projects: Sequence[str] | None, start: float, end: float
    ) -> list[Trace]:
        """Oldest first, and without their searches."""
        condition, values = _of_projects(projects)
        during = f"{condition} AND time >= ? AND time < ? ORDER BY time"
        return await self._select(during, [*values, start, end], search="NULL")

    async def first_time(self) -> float | None:
        found = await self._runtime.database.query("SELECT time FROM traces ORDER BY time LIMIT 1")
        return float(found[0][0]) if found else None

    async def numbered(self, number: int) -> Trace | None:
        return next(iter(await self._select("number = ?", [number])), None)

    async def searches_that_gave(self, memory_id: str, session: str) -> list[Trace]:
        """The latest few, with those of `session` first."""
        return await self._select(
            """search NOTNULL AND instr(trace, CAST(? AS BLOB))
            ORDER BY session = ? DESC, number DESC LIMIT 20""",
            [json.dumps(memory_id), session],
        )

    async def places(self) -> list[tuple[str, str]]:
        """Each project and session that has any."""

        def read(connection: apsw.Connection) -> list[tuple[str, str]]:
            if not connection.table_exists("main", "traces"):
                return []
            return list(connection.execute("SELECT DISTINCT project, session FROM traces"))

        async with self._writing:
            return await self._runtime.database.run(read)

    async def remove(self, places: Collection[tuple[str, str]]) -> None:
        delete = "DELETE FROM traces WHERE project = ? AND session = ?"
        async with self._writing:
            await self._runtime.database.run(lambda one: one.executemany(delete, places).get)
        kept = (one for one in self.recent if (one.project, one.session) not in places)
        self.recent = deque(kept, _HELD)

    async def _select(
        self, condition: str, values: Sequence[Value], search: str = "search"
    ) -> list[Trace]:
        query = f"SELECT number, trace, {search} FROM traces WHERE {condition}"
        async with self._writing:  # a hook that has just been answered is among them
            rows = await self._runtime.database.query(query, *values)
        return await asyncio.to_thread(lambda: [_decoded(*row) for row in rows])


def _of_projects(projects: Sequence[str] | None) -> tuple[str, list[Value]]:
    return ("1", []) if projects is None else among("project", projects)


def _insert(connection: apsw.Connection, trace: Trace) -> int:
    replace, encode = msgspec.structs.replace, msgspec.json.encode
    search = encode(_without_words(trace.search)) if trace.search else None
    columns = trace.time, trace.project, trace.session, trace.occasion
    connection.execute(
        "INSERT INTO traces VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (*columns, encode(replace(trace, search=None)), search),
    )
    number = connection.last_insert_rowid()
    connection.execute(
        "DELETE FROM traces WHERE number <= ?; UPDATE traces SET search = NULL WHERE number = ?",
        (number - KEPT, number - KEPT_WITH_SEARCH),
    )
    return number


def _without_words(search: Search) -> Search:
    """A file's name is the user's text too, and must not outlast a `forget` or a `mask`."""
    replace = msgspec.structs.replace
    candidates = [replace(one, stale=_without_file_name(one.stale)) for one in search.candidates]
    return replace(search, subject="", candidates=candidates)


def _without_file_name(stale: str | None) -> str | None:
    for ending in _ON_A_FILE:
        if stale and stale.endswith(ending):
            return f"one of its files {ending}"
    return stale


def _decoded(number: int, stored: bytes, search: bytes | None) -> Trace:
    trace = msgspec.json.decode(stored, type=Trace)
    trace.number, trace.search = (
        number,
        msgspec.json.decode(search, type=Search) if search else None,
    )
    return trace
