"""The durable job queue. Each kind of job has one worker, which takes its jobs in order."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any

import apsw
import msgspec

from claude_hooks.client.common.backoff import pause_after
from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.problems import Problems
from claude_hooks.providers.database import Database, Migration

MAX_ATTEMPTS = 10
_LONGEST_HOLD = 0.25  # so that a stream of hooks cannot starve the background
_LONGEST_SLEEP = 60.0  # timers stand still while the machine sleeps

MIGRATIONS = (
    Migration(
        "jobs",
        """CREATE TABLE jobs (
            id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, key TEXT,
            payload BLOB NOT NULL, due REAL NOT NULL, attempts INTEGER NOT NULL DEFAULT 0,
            error TEXT, dead INTEGER NOT NULL DEFAULT 0, UNIQUE (kind, key));
        CREATE INDEX jobs_by_turn ON jobs (kind, dead, due)""",
    ),
)

Worker = Callable[[bytes], Awaitable[None]]


class JobQueue:
    def __init__(self, database: Database, problems: Problems, first_retry: float = 1.0) -> None:
        self._database = database
        self._problems = problems
        self._first_retry = first_retry
        self._workers: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._running: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by kind
        self._holds = 0
        self._free = asyncio.Event()
        self._free.set()

    async def add(
        self, kind: str, payload: Any, *, key: str | None = None, delay: float = 0
    ) -> None:
        """On disk when this returns. It replaces a job with the same key, and runs after it."""
        await self._database.query(
            "INSERT OR REPLACE INTO jobs (kind, key, payload, due) VALUES (?, ?, ?, ?)",
            kind,
            key,
            msgspec.json.encode(payload),
            time.time() + delay if delay else 0,
        )
        if kind in self._workers:
            self._workers[kind][1].set()

    async def cancel(self, kind: str, key: str) -> None:
        await self._database.query("DELETE FROM jobs WHERE kind = ? AND key = ?", kind, key)

    def serve(self, kind: str, worker: Worker) -> None:
        """A job can run twice, after a crash, so workers are idempotent."""
        added = asyncio.Event()
        self._workers[kind] = asyncio.create_task(self._work(kind, worker, added)), added

    def serves(self, kind: str) -> bool:
        return kind in self._workers

    async def retire(self, kind: str) -> None:
        if not self.serves(kind):
            return
        task, _ = self._workers.pop(kind)
        task.cancel()
        await asyncio.wait([task])

    @contextmanager
    def held(self) -> Iterator[None]:
        """No job starts meanwhile, so that a hook has the processor to itself."""
        self._holds += 1
        self._free.clear()
        try:
            yield
        finally:
            self._holds -= 1
            if not self._holds:
                self._free.set()

    @asynccontextmanager
    async def paused(self, kinds: Iterable[str]) -> AsyncIterator[None]:
        """Waits for each kind's running job in turn. No other of these kinds starts meanwhile."""
        async with AsyncExitStack() as stack:
            for kind in kinds:
                await stack.enter_async_context(self._running[kind])
            yield

    async def give_way(self) -> None:
        """Long jobs call this between steps."""
        if not self._free.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_HOLD):
                    await self._free.wait()

    async def due(self, *kinds: str) -> int:
        """Jobs that are running or waiting their turn."""
        rows = await self._database.query(
            "SELECT kind, count(*) FROM jobs WHERE NOT dead AND due <= ? GROUP BY kind", time.time()
        )
        return sum(count for kind, count in rows if kind in (kinds or self._workers))

    async def catch_up(self, kind: str, seconds: float) -> None:
        """For a hook that needs what is queued: lifts the hold and waits, up to `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while await self.due(kind):
                    self._free.set()
                    await asyncio.sleep(0.002)

    async def summary(self) -> list[dict[str, Any]]:
        rows = await self._database.query(
            """SELECT kind, CASE WHEN dead THEN 'dead' WHEN attempts THEN 'retrying'
                WHEN due > ? THEN 'scheduled' ELSE 'due' END AS state, count(*), max(error)
            FROM jobs GROUP BY kind, state""",
            time.time(),
        )
        return [dict(zip(("kind", "state", "count", "error"), row, strict=True)) for row in rows]

    async def shift(self, seconds: float) -> None:
        """After the clock has been set, so that each job keeps its delay."""
        await self._database.query("UPDATE jobs SET due = due + ? WHERE due > 0", seconds)
        for _, added in self._workers.values():
            added.set()

    async def retry_failed(self, kind: str | None = None) -> int:
        rows = await self._database.query(
            "UPDATE jobs SET dead = 0, attempts = 0, due = 0"
            " WHERE attempts AND kind = ifnull(?, kind) RETURNING id",
            kind,
        )
        for _, added in self._workers.values():
            added.set()
        return len(rows)

    async def _work(self, kind: str, worker: Worker, added: asyncio.Event) -> None:
        while True:
            await self.give_way()
            added.clear()
            try:
                async with self._running[kind]:
                    pause = await self._run_next(kind, worker)
                self._problems.clear("queue")
            except apsw.Error as error:
                fix = "free some disk space, then run `claude-hooks-daemon-ctl restart`"
                self._problems.report("queue", f"The job queue cannot be written: {error}", fix)
                pause = 5
            if pause != 0:
                with suppress(TimeoutError):
                    await asyncio.wait_for(added.wait(), pause)

    async def _run_next(self, kind: str, worker: Worker) -> float | None:
        """Returns how long to sleep; None means until a job is added."""
        rows = await self._database.query(
            """SELECT id, payload, due, attempts FROM jobs WHERE kind = ? AND dead = 0
            ORDER BY due, id LIMIT 1""",
            kind,
        )
        if not rows:
            return None
        job, payload, due, attempts = rows[0]
        if due > time.time():
            return float(min(due - time.time(), _LONGEST_SLEEP))
        try:
            await worker(payload)
        except Exception as error:
            log.exception("job %s failed (attempt %d)", kind, attempts + 1)
            await self._postpone(kind, job, attempts + 1, error)
        else:
            if not await self._database.run(_complete, kind, job):
                self._problems.clear(f"jobs.{kind}")
        return 0

    async def _postpone(self, kind: str, job: int, attempts: int, error: Exception) -> None:
        cause = redact_within(str(error) or type(error).__name__, 300)
        await self._database.query(
            "UPDATE jobs SET attempts = ?, error = ?, dead = ?, due = ? WHERE id = ?",
            attempts,
            cause,
            attempts >= MAX_ATTEMPTS,
            time.time() + pause_after(attempts, self._first_retry),
            job,
        )
        if attempts > 1:
            self._problems.report(
                f"jobs.{kind}",
                f"Background work ({kind}) is failing, and is kept until it succeeds: {cause}",
                "mend the cause, then run `claude-hooks jobs retry`",
            )


def _complete(connection: apsw.Connection, kind: str, job: int) -> bool:
    """Returns whether others of the kind have failed and are still waiting."""
    connection.execute("DELETE FROM jobs WHERE id = ?", (job,))
    failed = "SELECT 1 FROM jobs WHERE kind = ? AND dead IN (0, 1) AND due > 0 AND attempts LIMIT 1"
    return connection.execute(failed, (kind,)).get is not None
