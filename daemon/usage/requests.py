"""The requests in the proxy's log, and counting one once that a transcript tells of too. No I/O."""

from collections import Counter
from collections.abc import Iterator, Sequence

from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.requests import (
    MAIN,
    SUBAGENT,
    ApiRequest,
    reply_id,
    seconds_of,
    sound,
    statuses,
    tokens_in,
)
from claude_hooks.daemon.usage.records import ProxyRecord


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


def from_log(line: bytes) -> ApiRequest | None:
    """None for a request that was not for a message. Raises ValueError."""
    one = decode(line, ProxyRecord)
    if one.method != "POST" or not one.path.endswith("/v1/messages"):
        return None
    overloaded = one.error in ("overloaded_error", "api_error") and one.status == 200  # mid-stream
    counts = tokens_in(one.usage) | statuses(529 if overloaded else one.status or 0)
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
    known_as = reply_id(one.id, one.request_id, counts) if one.id and one.usage else one.id
    return ApiRequest(
        id=known_as or f"{one.session_id} {one.ts}",
        time=seconds_of(one.ts),
        session=one.session_id or "",
        agent=SUBAGENT if one.is_sidechain else MAIN,
        model="" if one.synthetic else one.model_delivered or "",
        requested=one.model_requested or "",
        effort=one.effort or "",
        http_id=one.request_id or "",
        counts=sound(counts),
    )
