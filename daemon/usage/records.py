"""One line of the proxy's log, which is a stored format. It holds no credential and no text."""

from typing import Any

import msgspec

PHRASE_CATEGORIES = (
    "ownership_dodging",
    "permission_seeking",
    "premature_stopping",
    "known_limitation_labeling",
    "session_length_excuses",
    "simplest_fix",
    "reasoning_reversal",
    "self_admitted_error",
)


class ProxyRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    ts: str
    method: str
    path: str
    id: str = ""  # the message's, else the request's, else one of ours
    request_id: str | None = None
    query: str | None = None
    status: int | None = None
    duration_ms: int | None = None
    upstream_host: str | None = None
    req_bytes: int | None = None
    resp_bytes: int | None = None
    error: str | None = None
    detail: str | None = None

    model_requested: str | None = None
    model_delivered: str | None = None
    usage: dict[str, Any] | None = None
    service_tier: str | None = None
    stop_reason: str | None = None
    rate_limit: dict[str, str] | None = None
    is_warmup: bool = False
    is_sdk_priming: bool = False
    warmup_blocked: bool = False
    synthetic: bool = False

    session_id: str | None = None
    account_uuid: str | None = None
    cc_version: str | None = None
    cc_entrypoint: str | None = None
    effort: str | None = None
    thinking_type: str | None = None
    max_tokens: int | None = None
    num_tools: int | None = None
    num_messages: int | None = None
    agent_type: str | None = None  # main, subagent or warmup
    agent_id: str | None = None
    request_class: str | None = None
    beta_features: list[str] | None = None
    is_sidechain: bool = False

    thinking_delta_count: int = 0
    thinking_signature_bytes: int = 0
    thinking_output_tokens: int = 0
    thinking_visible_delta_count: int = 0
    thinking_redacted_delta_count: int = 0
    tool_use_counts: dict[str, int] | None = None
    stop_phrase_counts: dict[str, int] | None = None  # empty if it was scanned and has none
    sse_event_counts: dict[str, int] | None = None
    content_block_types: dict[str, int] | None = None
    delta_types: dict[str, int] | None = None
