"""One API request, as a transcript or the proxy's log tells of it. No I/O."""

from collections import Counter
from datetime import datetime
from typing import Any

import msgspec

from claude_hooks.providers.lazy_regex import lazy_regex

MAIN, SUBAGENT = "main", "subagent"
TOKENS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_write": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
}
HOUR_WRITES = "cache_write_1h"  # a part of cache_write

_SHORTEST_UNIQUE_ID = 16
_VERSION = lazy_regex(r"^.*(?=claude)|\[.*|[-@](?:\d{8}|latest).*")
_LARGEST = 1 << 40


class ApiRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A stored format. Whatever is told again is merged in, and so counts once."""

    id: str
    time: float
    host: str = ""  # empty for Claude Code
    session: str = ""
    folder: str = ""
    agent: str = MAIN
    model: str = ""
    requested: str = ""
    effort: str = ""
    counts: dict[str, int] = {}
    calls: dict[str, str] = {}  # tools by their calls' ids, since each is on a line of its own

    def merge(self, other: "ApiRequest") -> None:
        """A stream's later lines hold larger counts, and a fork's copies change nothing."""
        for name in ("session", "folder", "model", "requested", "effort"):
            setattr(self, name, getattr(self, name) or getattr(other, name))
        self.agent = other.agent if self.agent == SUBAGENT and other.agent != MAIN else self.agent
        self.counts = dict(Counter(self.counts) | Counter(other.counts))
        self.calls |= other.calls

    def tally(self) -> Counter[str]:
        counts = Counter(self.counts) | Counter(f"tool:{name}" for name in self.calls.values())
        if counts["warmups_blocked"]:  # the transcript takes our stub for a reply
            return Counter(
                requests=1, warmups=counts["warmups"], warmups_blocked=1, priming=counts["priming"]
            )
        asked, got = (_VERSION.sub("", one) for one in (self.requested, self.model))
        counts["divergences"] = bool(asked and got and asked != got)
        counts["requests"] = 1
        return +counts


def tokens_in(usage: dict[str, Any] | None) -> dict[str, Any]:
    usage = usage or {}
    counts = {ours: usage.get(theirs) for ours, theirs in TOKENS.items()}
    nested = usage.get("cache_creation")
    lifetimes = sound(nested if isinstance(nested, dict) else usage)  # the proxy's log is flat
    for_an_hour = lifetimes.get("ephemeral_1h_input_tokens", 0)
    in_parts = for_an_hour + lifetimes.get("ephemeral_5m_input_tokens", 0)
    if counts["cache_write"] is None:
        counts["cache_write"] = in_parts
    return counts | {HOUR_WRITES: for_an_hour}


def reply_id(given: str, counts: dict[str, Any]) -> str:
    """Some gateways give every reply one short id. The size of its input then tells each apart."""
    if len(given) >= _SHORTEST_UNIQUE_ID:
        return given
    sizes = (str(counts.get(name) or 0) for name in ("input", "cache_write", "cache_read"))
    return " ".join([given, *sizes])


def statuses(status: int) -> dict[str, Any]:
    return {f"status_{status // 100}xx": bool(status), "status_429": status == 429}


def sound(counts: dict[str, Any]) -> dict[str, int]:
    return {name: int(n) for name, n in counts.items() if isinstance(n, int) and 0 < n < _LARGEST}


def seconds_of(stamp: str) -> float:
    time = datetime.fromisoformat(stamp)
    if not 2000 < time.year < 2200:
        raise ValueError("the time is out of range")
    return time.timestamp()
