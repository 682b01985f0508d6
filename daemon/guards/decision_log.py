"""The guards' decisions, redacted, in one JSON Lines file for each day."""

import asyncio
import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from claude_hooks.client.common import optout
from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.config import General, Guards
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.markers import Markers
from claude_hooks.daemon.hosts.events import Event, ToolEvent
from claude_hooks.daemon.hosts.segment import Reach
from claude_hooks.daemon.turns.forgetting.stores import LineStore
from claude_hooks.daemon.turns.reach import Looks

FOLDER = "guard-log"

_PROBLEM = "guard-log"
_COMMAND_CHARS = 500
_MOST_BYTES_A_DAY = 16 << 20


def _piece(line: str) -> Piece:
    row = dict(json.loads(line))
    return Piece(
        text=f"{row['command']}\n{row['reason']}",
        folder=row["cwd"],
        session=row["session"],
        sources=[f"{row['session']}/{row.get('prompt')}"],
    )


STORE = LineStore("the guards' log", f"{FOLDER}/*.jsonl", _piece)


class DecisionLog:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._folder = runtime.state.root / FOLDER
        self._dropped = 0

    def add(self, call: Call[Event], decision: str, guard: str, rule: str, reason: str) -> None:
        if not self._runtime.config[Guards].log_days:
            return
        if self._runtime.service(Markers).only_judges(call):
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
            "prompt": call.event.prompt_id,
        }
        reach = Reach(paths={(event.edited_file, call.cwd)})
        if event.command:
            reach.commands.append((event.tool_name, event.command, call.cwd))
        self._runtime.spawn(self._write(record, reach))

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

    def between(self, start: float, end: float) -> list[dict[str, Any]]:
        """Blocks. Oldest first."""
        first, last = (datetime.fromtimestamp(one, UTC).isoformat() for one in (start, end))
        rows: list[dict[str, Any]] = []
        for path in sorted(self._folder.glob("*.jsonl")):
            for line in path.read_bytes().splitlines() if first[:10] <= path.stem else ():
                with suppress(ValueError, TypeError, KeyError):
                    if first <= (row := dict(json.loads(line)))["timestamp"] < last:
                        rows.append(row)
        return rows

    def prune(self) -> None:
        oldest = datetime.now(UTC) - timedelta(days=self._runtime.config[Guards].log_days)
        for path in self._folder.glob("????-??-??.jsonl"):
            if path.stem < f"{oldest:%Y-%m-%d}":
                path.unlink(missing_ok=True)

    async def _write(self, record: dict[str, Any], reach: Reach) -> None:
        await self._runtime.jobs.give_way()
        try:
            await asyncio.to_thread(self._append, record, reach)
        except OSError as error:
            self._dropped += 1
            message = f"{self._dropped} decisions of the guards were not logged ({error})"
            self._runtime.problems.report(_PROBLEM, message, f"see {self._folder}", incident=True)

    def _is_opted_out(self, reach: Reach) -> bool:
        """Blocks. A call may go into a marked folder, or name a file there, from outside it."""
        marker = self._runtime.config[General].disable_marker_filename
        folders = (one.replace("\0", "") for one in Looks(reach, marker).folders)
        return not all(optout.allows(optout.kept_in(one, marker), "guards") for one in folders)

    def _append(self, record: dict[str, Any], reach: Reach) -> None:
        if self._is_opted_out(reach):
            return
        for name in ("command", "reason"):
            record[name] = redact_within(record[name], _COMMAND_CHARS)
        path = self._folder / f"{record['timestamp'][:10]}.jsonl"
        if not path.exists():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self.prune()
        with STORE.lock, path.open("ab") as file:
            if file.tell() > _MOST_BYTES_A_DAY:
                raise OSError("today's file is full")
            file.write(json.dumps(record).encode() + b"\n")
