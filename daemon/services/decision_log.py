"""The guards' decisions, redacted, in one JSON Lines file for each day."""

import asyncio
import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import filterfalse
from typing import Any

from ...client.files import write_atomically
from ...client.redact import redact_within
from ..claude.events import Event, ToolEvent
from ..core.config import Guards
from ..core.feature import Call
from ..core.runtime import Runtime
from ..workspace.projects import Projects
from .memory.signals import Forgotten

FOLDER = "guard-log"

_PROBLEM = "guard-log"
_COMMAND_CHARS = 500
_MOST_BYTES_A_DAY = 16 << 20


class DecisionLog:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._folder = runtime.state.root / FOLDER
        self._dropped = 0

    def add(self, call: Call[Event], decision: str, guard: str, rule: str, reason: str) -> None:
        if not self._runtime.config[Guards].log_days:
            return
        event = call.event if isinstance(call.event, ToolEvent) else ToolEvent()
        # What a tool was to write stays out: a gate may have stopped it for being a secret.
        subject = event.command or event.edited_file
        record = {
            "timestamp": datetime.fromtimestamp(call.time, UTC).isoformat(timespec="seconds"),
            "decision": decision,
            "guard": guard,
            "pattern": rule,
            "reason": reason,
            "command": subject,
            "tool": event.tool_name,
            "cwd": call.cwd,
            "session": call.event.session_id,
        }
        self._runtime.spawn(self._write(record))

    def latest(self, most: int) -> list[dict[str, Any]]:
        """Blocks. Newest first."""
        rows: list[dict[str, Any]] = []
        for path in sorted(self._folder.glob("*.jsonl"), reverse=True):
            for line in reversed(path.read_bytes().splitlines()[len(rows) - most :]):
                with suppress(ValueError, TypeError):
                    rows.append(dict(json.loads(line)))
            if len(rows) >= most:
                break
        return rows

    def prune(self) -> None:
        oldest = datetime.now(UTC) - timedelta(days=self._runtime.config[Guards].log_days)
        for path in self._folder.glob("????-??-??.jsonl"):
            if path.stem < f"{oldest:%Y-%m-%d}":
                path.unlink(missing_ok=True)

    async def forget(self, signal: Forgotten) -> None:
        key_of = await self._runtime.service(Projects).locator()

        def is_meant(line: bytes) -> bool:
            with suppress(ValueError, KeyError, TypeError):
                row = json.loads(line)
                return signal.selects(
                    key_of(row["cwd"]), row["session"], f"{row['command']} {row['reason']}"
                )
            return False

        def erase() -> None:
            for path in self._folder.glob("*.jsonl"):
                lines = path.read_bytes().splitlines(keepends=True)
                if len(kept := list(filterfalse(is_meant, lines))) < len(lines):
                    write_atomically(path, b"".join(kept))

        await asyncio.to_thread(erase)

    async def _write(self, record: dict[str, Any]) -> None:
        await self._runtime.jobs.give_way()
        try:
            await asyncio.to_thread(self._append, record)
        except OSError as error:
            self._dropped += 1
            message = f"{self._dropped} decisions of the guards were not logged ({error})"
            self._runtime.problems.report(_PROBLEM, message, f"see {self._folder}", incident=True)

    def _append(self, record: dict[str, Any]) -> None:
        for name in ("command", "reason"):
            record[name] = redact_within(record[name], _COMMAND_CHARS)
        path = self._folder / f"{record['timestamp'][:10]}.jsonl"
        if not path.exists():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self.prune()
        with path.open("ab") as file:
            if file.tell() > _MOST_BYTES_A_DAY:
                raise OSError("today's file is full")
            file.write(json.dumps(record).encode() + b"\n")
