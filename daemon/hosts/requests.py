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

_INPUTS = ("input", "cache_write", "cache_read")
_SHORTEST_UNIQUE_ID = 16
_VERSION = lazy_regex(r"^.*(?=claude)|\[.*|[-@](?:\d{8}|latest).*")
_LARGEST = 1 << 40


class ApiRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A stored format. Whatever is told again is merged in, and so counts once."""

    id: str
    time: float
    until: float = 0  # the time of its last line, if that is later
    host: str = ""  # empty for Claude Code
    session: str = ""
    folder: str = ""
    agent: str = MAIN
    model: str = ""
    requested: str = ""
    effort: str = ""
    http_id: str = ""  # the `request-id` header, and a transcript's `requestId`
    counts: dict[str, int] = {}
    calls: dict[str, str] = {}  # tools by their calls' ids, since each is on a line of its own

    def merge(self, other: "ApiRequest") -> None:
        """A stream's later lines hold larger counts, and a fork's copies change nothing."""
        for name in ("session", "folder", "model", "requested", "effort", "http_id"):
            setattr(self, name, getattr(self, name) or getattr(other, name))
        if other.time > max(self.time, self.until):
            self.until = other.time
        # The input comes from one telling, since a gateway may move some to the cache as it goes.
        best = max(self, other, key=ApiRequest._standing).counts
        counts = Counter(self.counts) | Counter(other.counts)
        for name in _INPUTS:
            counts[name] = best.get(name, 0)
        counts[HOUR_WRITES] = min(counts[HOUR_WRITES], counts["cache_write"])
        self.counts = dict(+counts)
        if other.agent == MAIN and "proxied" not in other.counts:  # this was a replay of it
            self.agent, self.http_id = MAIN, other.http_id or self.http_id
        elif self.agent == SUBAGENT and other.agent != MAIN:
            self.agent = other.agent
        self.calls |= other.calls

    def _standing(self) -> tuple[bool, int, int]:
        """A side question, as with /btw, replays the session's replies with its own counts."""
        total = sum(self.counts.get(name, 0) for name in TOKENS)
        return bool(total) and self.agent == MAIN, total, self.counts.get("cache_read", 0)

    def id_beside(self, known: "ApiRequest | None") -> str:
        """A longer one, if a gateway has given its id to `known` too."""
        if known is None or self.host:
            return self.id
        if self.http_id and known.http_id:
            is_another = self.http_id != known.http_id and self.agent == known.agent == MAIN
            return f"{self.id} {self.http_id}" if is_another else self.id
        is_short = len(self.id.partition(" ")[0]) < _SHORTEST_UNIQUE_ID
        is_elsewhere = bool(known.session) and self.session not in ("", known.session)
        is_a_forks_copy = known.time <= self.time <= max(known.time, known.until)
        is_another = is_short and is_elsewhere and not is_a_forks_copy
        return f"{self.id} {self.session}" if is_another else self.id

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


def reply_id(given: str, http_id: str | None, counts: dict[str, Any]) -> str:
    """Some gateways give every reply one short id. Its request, or its input, tells each apart."""
    if len(given) >= _SHORTEST_UNIQUE_ID:
        return given
    if http_id:
        return f"{given} {http_id}"
    sizes = (str(counts.get(name) or 0) for name in _INPUTS)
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
