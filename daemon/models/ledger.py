"""The ledger of model calls. It holds no text."""

import time
from datetime import datetime
from typing import Any, Literal

import msgspec

from claude_hooks.providers.database import Database, Migration

Grouping = Literal["day", "feature", "model"]

MIGRATIONS = (
    Migration(
        "model calls",
        """CREATE TABLE model_calls (time REAL NOT NULL, feature TEXT NOT NULL,
            model TEXT NOT NULL, background INTEGER NOT NULL, outcome TEXT NOT NULL,
            input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, dollars REAL,
            seconds REAL NOT NULL);
        CREATE INDEX model_calls_by_time ON model_calls (time)""",
    ),
)

_GROUPS = {"day": "date(time, 'unixepoch', 'localtime')", "feature": "feature", "model": "model"}
_TOTALS = ("calls", "failed", "input_tokens", "output_tokens", "dollars", "unpriced")


class ModelCall(msgspec.Struct):
    time: float
    feature: str
    model: str
    background: bool
    outcome: Literal["ok", "failed", "cancelled"] = "cancelled"
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = None  # None if the price is not known
    seconds: float = 0


def midnight() -> float:
    return datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).timestamp()


async def enter(database: Database, entry: ModelCall) -> None:
    entry.seconds = time.time() - entry.time
    insert = "INSERT INTO model_calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
    await database.query(insert, *msgspec.structs.astuple(entry))


async def background_today(database: Database) -> tuple[int, float]:
    """Tokens and dollars."""
    ((tokens, dollars),) = await database.query(
        """SELECT total(input_tokens + output_tokens), total(dollars) FROM model_calls
        WHERE time >= ? AND background""",
        midnight(),
    )
    return int(tokens), dollars


async def totals(database: Database, by: Grouping, since: float) -> list[dict[str, Any]]:
    rows = await database.query(
        f"""SELECT {_GROUPS[by]}, count(*), sum(outcome != 'ok'), sum(input_tokens),
            sum(output_tokens), round(total(dollars), 6),
            sum(dollars ISNULL AND input_tokens + output_tokens > 0)
        FROM model_calls WHERE time >= ? GROUP BY 1 ORDER BY 1""",
        since,
    )
    return [dict(zip((by, *_TOTALS), row, strict=True)) for row in rows]


async def last_success(database: Database, model: str) -> float | None:
    query = "SELECT time FROM model_calls WHERE model = ? AND outcome = 'ok' ORDER BY time DESC"
    found = await database.query(f"{query} LIMIT 1", model)
    return float(found[0][0]) if found else None
