"""The API requests that a rollout tells of. Pure."""

from typing import Any

from claude_hooks.daemon.hosts.codex.lines import Heading, Line
from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.events import nested
from claude_hooks.daemon.hosts.requests import MAIN, SUBAGENT, ApiRequest, seconds_of, sound

_WANTED = (b'"token_count"', b'"turn_context"', b'"task_started"')


class RequestReader:
    """Is given the lines in order, from the start of a turn."""

    def __init__(self, heading: Heading) -> None:
        self._heading, self._turn, self._context = heading, "", dict[str, Any]()

    def request_in(self, data: bytes) -> ApiRequest | None:
        """From `token_count`, which every release writes. Raises ValueError."""
        line = decode(data, Line) if any(one in data for one in _WANTED) else Line()
        if line.kind == "task_started":
            self._turn = str(line.payload.get("turn_id") or "")
        elif line.type == "turn_context":
            self._context = line.payload
        usage = nested(line.payload, "info", "last_token_usage")
        if line.kind != "token_count" or not isinstance(usage, dict):
            return None
        counts = sound(
            {
                "output": usage.get("output_tokens"),
                "cache_read": usage.get("cached_input_tokens"),
                "cache_write": usage.get("cache_write_input_tokens"),
                "thinking_tokens": usage.get("reasoning_output_tokens"),
                "input": usage.get("input_tokens"),
            }
        )
        if "input" not in counts:  # an estimate after a compaction
            return None
        counts["input"] -= counts.get("cache_read", 0) + counts.get("cache_write", 0)
        # The same total is written again when only the limits change, and copied into a fork.
        so_far = nested(line.payload, "info", "total_token_usage", "total_tokens")
        heading = self._heading
        return ApiRequest(
            id=f"codex {self._turn or heading.id} {so_far}",
            time=seconds_of(line.timestamp),
            host="codex",
            session=heading.session_id or heading.id,
            folder=str(self._context.get("cwd") or heading.cwd),
            agent=SUBAGENT if heading.is_of_subagent else MAIN,
            model=str(self._context.get("model") or ""),
            effort=str(self._context.get("effort") or ""),
            counts=sound(counts | {"status_2xx": 1}),
        )
