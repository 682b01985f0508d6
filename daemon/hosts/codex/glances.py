"""Quick looks into a rollout, for what a hook's payload leaves out."""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from claude_hooks.daemon.hosts.codex.lines import Heading, Line, heading_in
from claude_hooks.daemon.hosts.decoding import decode

_RECENT_BYTES = 4 << 20  # a command's own line is among the last


def heading_of(path: str) -> Heading:
    try:
        return _heading_of(path)
    except (OSError, ValueError):
        return Heading()


@lru_cache(256)  # which keeps no failure
def _heading_of(path: str) -> Heading:
    with open(path, "rb") as file:
        return heading_in(file.readline())


def is_attended(path: str, turn_id: str = "") -> bool:
    """In that turn, or else the latest. With no rollout to tell, nobody is taken to be there."""
    try:
        return _was_attended(path, turn_id) if turn_id else _is_attended(path, "")
    except LookupError:
        return heading_of(path).is_attended({})


def _is_attended(path: str, turn_id: str) -> bool:
    for _, line in turn_starts(path):
        if turn_id in ("", line.payload.get("turn_id")):
            return heading_of(path).is_attended(line.payload)
    raise LookupError(turn_id)


_was_attended = lru_cache(256)(_is_attended)


def turn_starts(path: str, before: int | None = None) -> Iterator[tuple[int, Line]]:
    """Newest first, each with its offset."""
    found = _lines_with(path, b'"type":"task_started"', before, None)
    return ((offset, line) for offset, line in found if line.kind == "task_started")


def exit_code(path: str, call_id: str) -> int | None:
    for _, line in _lines_with(path, f'"id":"{call_id}"'.encode(), None, _RECENT_BYTES):
        if isinstance(item := line.payload.get("item"), dict):
            code = item.get("exit_code")
            return code if isinstance(code, int) else None
    return None


def rollout_of(sessions: Path, session: str) -> str:
    """Empty if there is none. Its id begins with the time at which it was made."""
    with suppress(ValueError, OverflowError, OSError):
        made = datetime.fromtimestamp(int(session.replace("-", "")[:12], 16) / 1000, UTC)
        for shift in (0, -1, 1):  # its folder goes by the local date
            folder = sessions / f"{made + timedelta(days=shift):%Y/%m/%d}"
            for name in os.listdir(folder) if folder.is_dir() else ():
                if name.endswith(f"-{session}.jsonl"):
                    return str(folder / name)
    return ""


def _lines_with(
    path: str, sought: bytes, before: int | None, within: int | None
) -> Iterator[tuple[int, Line]]:
    """From the end. `sought` has a bare quote, so no text within a line can pass for it."""
    with (
        suppress(OSError, ValueError),  # it is missing or empty
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        end = len(content) if before is None else before
        earliest = max(end - within, 0) if within else 0
        while (at := content.rfind(sought, earliest, end)) >= 0:
            end = content.rfind(b"\n", 0, at) + 1
            content.seek(end)
            with suppress(ValueError):
                yield end, decode(content.readline(), Line)
