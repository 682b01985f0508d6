"""Learning from a hook's event and its turn, as the spool must while the daemon is away."""

import json
import mmap
import os
import time
from collections.abc import Iterator
from typing import Any

from .redact import learn

_SECONDS = 1.0  # of the 2.5 that the shim has for spooling


def learn_from_event(fields: dict[str, Any]) -> bool:
    """False if the turn could not be read to its beginning, or not in time."""
    deadline = time.monotonic() + _SECONDS
    # A subagent's report can quote what it saw, and what its launcher did.
    paths = [str(fields.get(name) or "") for name in ("agent_transcript_path", "transcript_path")]
    if not learn("\n".join(texts_in(fields)), deadline):
        return False
    if "tool_name" in fields:
        return True  # reading the turn again at each of its tool calls would be quadratic
    if "transcript_size" in fields:
        return False  # it is in a database, which only the daemon reads
    try:
        return all(learn(text, deadline) for path in paths for text in _texts_of_last_turn(path))
    except (OSError, ValueError):
        return False


def _texts_of_last_turn(path: str) -> Iterator[str]:
    """Prompts, tool inputs and tool results, newest first."""
    turn = None
    for line in _lines_from_the_end(path):
        try:
            record = json.loads(line.decode("utf-8", "replace"), strict=False)
        except (ValueError, RecursionError):
            continue
        if not isinstance(record, dict):
            continue
        if prompt_id := record.get("promptId"):
            if turn not in (None, prompt_id):
                return
            turn = prompt_id
        message = record.get("message")
        content = message.get("content") if isinstance(message, dict) else None
        of_codex = record.get("payload")
        if isinstance(of_codex, dict) and of_codex.get("type") == "task_started":
            return
        yield "\n".join(texts_in([content, record.get("attachment"), of_codex]))


def texts_in(value: Any) -> Iterator[str]:
    """The strings of a JSON value. A short one comes with its name, which may be its label."""
    waiting = [("", value)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict) and value.get("type") != "base64":
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((name, item) for item in value)
        elif isinstance(value, str):
            yield value
            if name and len(value) < 500 and "\n" not in value:
                yield f'"{name}": "{value}"'


def _lines_from_the_end(path: str) -> Iterator[bytes]:
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = len(content)
        while end > 0:
            start = content.rfind(b"\n", 0, end - 1) + 1
            yield content[start:end]
            end = start
