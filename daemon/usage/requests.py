"""One API request, as a transcript or the proxy's log tells of it. No I/O."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec

from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.events import nested
from claude_hooks.daemon.usage.records import ProxyRecord
from claude_hooks.providers.lazy_regex import lazy_regex

MAIN, SUBAGENT = "main", "subagent"
TOKENS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_write": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
}

_SYNTHETIC = "<synthetic>"
_VERSION = lazy_regex(r"^.*(?=claude)|\[.*|[-@](?:\d{8}|latest).*")
_LARGEST = 1 << 40


class ApiRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A stored format. Whatever is told again is merged in, and so counts once."""

    id: str
    time: float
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


def tallies(requests: Sequence[ApiRequest]) -> Iterator[tuple[ApiRequest, Counter[str]]]:
    """A gateway's error has no id, so the transcript's copy is known by its session and status."""

    def failure(one: ApiRequest) -> tuple[str, ...]:
        return one.session, *sorted(name for name in one.counts if name.startswith("status_"))

    unmatched = Counter(
        failure(one)
        for one in requests
        if "proxied" in one.counts and "synthetic" not in one.counts
    )
    for one in requests:
        counts = one.tally()
        if counts["synthetic"] and not counts["proxied"] and unmatched[failure(one)]:
            unmatched[failure(one)] -= 1
            counts = +Counter({name: counts[name] for name in ("synthetic", "rate_limit_replies")})
        yield one, counts


class _Block(msgspec.Struct):
    type: str = ""
    id: str | None = None
    name: str | None = None
    signature: str | None = None


class _Message(msgspec.Struct):
    id: str | None = None
    model: str | None = None
    usage: dict[str, Any] | None = None
    content: list[_Block] | str | None = None


class _Kind(msgspec.Struct):
    type: str = ""


class _Reply(msgspec.Struct, rename="camel"):
    timestamp: str
    message: _Message
    uuid: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    request_id: str | None = None
    requested_model: str | None = None
    is_sidechain: bool | None = None
    attribution_agent: str | None = None
    effort: Any = None
    error: Any = None
    api_error_status: int | None = None


def from_transcript(line: bytes) -> ApiRequest | None:
    """None for a record that is no reply. Raises ValueError."""
    if decode(line, _Kind).type != "assistant":
        return None
    reply = decode(line, _Reply)
    message, is_synthetic = reply.message, reply.message.model == _SYNTHETIC
    blocks = message.content if isinstance(message.content, list) else []
    if is_synthetic and not reply.error:  # such as "No response requested."
        return None
    counts = _tokens(message.usage) | _statuses(
        reply.api_error_status or (0 if is_synthetic else 200)
    )
    counts["thinking_tokens"] = nested(message.usage, "output_tokens_details", "thinking_tokens")
    counts["thinking_requests"] = any("thinking" in one.type for one in blocks)
    counts["signature_bytes"] = sum(len(one.signature or "") for one in blocks)
    counts["synthetic"] = is_synthetic
    counts["rate_limit_replies"] = is_synthetic and reply.error == "rate_limit"
    known_as = (reply.request_id if is_synthetic else "") or message.id or reply.uuid
    return ApiRequest(
        id=known_as or f"{reply.session_id} {reply.timestamp}",
        time=_seconds(reply.timestamp),
        session=reply.session_id or "",
        folder=reply.cwd or "",
        agent=(reply.attribution_agent or SUBAGENT) if reply.is_sidechain else MAIN,
        model="" if is_synthetic else message.model or "",
        requested=reply.requested_model or "",
        effort=reply.effort if isinstance(reply.effort, str) else "",
        counts=_sound(counts),
        calls={
            (one.id or "")[-12:]: one.name or "" for one in blocks if one.type.endswith("tool_use")
        },
    )


def from_log(line: bytes) -> ApiRequest | None:
    """None for a request that was not for a message. Raises ValueError."""
    one = decode(line, ProxyRecord)
    if one.method != "POST" or not one.path.endswith("/v1/messages"):
        return None
    overloaded = one.error in ("overloaded_error", "api_error") and one.status == 200  # mid-stream
    counts = _tokens(one.usage) | _statuses(529 if overloaded else one.status or 0)
    thought = any("thinking" in kind for kind in one.content_block_types or ())
    counts |= {
        "proxied": 1,
        "warmups": one.is_warmup,
        "warmups_blocked": one.warmup_blocked,
        "priming": one.is_sdk_priming,
        "synthetic": one.synthetic,
        "thinking_requests": thought,
        "thinking_tokens": one.thinking_output_tokens,
        "thinking_deltas": one.thinking_delta_count,
        "thinking_visible": one.thinking_visible_delta_count,
        "thinking_redacted": one.thinking_redacted_delta_count,
        "signature_bytes": one.thinking_signature_bytes,
        "req_bytes": one.req_bytes,
        "resp_bytes": one.resp_bytes,
        "duration_ms": one.duration_ms,
        "scanned": one.stop_phrase_counts is not None,
    }
    counts |= {f"tool:{name}": n for name, n in (one.tool_use_counts or {}).items()}
    counts |= {f"phrase:{name}": n for name, n in (one.stop_phrase_counts or {}).items()}
    counts |= {f"beta:{name}": 1 for name in one.beta_features or ()}
    return ApiRequest(
        id=one.id or f"{one.session_id} {one.ts}",
        time=_seconds(one.ts),
        session=one.session_id or "",
        agent=SUBAGENT if one.is_sidechain else MAIN,
        model="" if one.synthetic else one.model_delivered or "",
        requested=one.model_requested or "",
        effort=one.effort or "",
        counts=_sound(counts),
    )


def _tokens(usage: dict[str, Any] | None) -> dict[str, Any]:
    return {ours: (usage or {}).get(theirs) for ours, theirs in TOKENS.items()}


def _statuses(status: int) -> dict[str, Any]:
    return {f"status_{status // 100}xx": bool(status), "status_429": status == 429}


def _sound(counts: dict[str, Any]) -> dict[str, int]:
    return {name: int(n) for name, n in counts.items() if isinstance(n, int) and 0 < n < _LARGEST}


def _seconds(stamp: str) -> float:
    time = datetime.fromisoformat(stamp)
    if not 2000 < time.year < 2200:
        raise ValueError("the time is out of range")
    return time.timestamp()
