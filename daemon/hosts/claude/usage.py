"""The API requests that Claude Code's transcripts tell of. Pure."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.hosts.events import nested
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

_SYNTHETIC = "<synthetic>"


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


class _Progress(msgspec.Struct, rename="camel"):
    timestamp: str = ""
    session_id: str | None = None
    cwd: str | None = None
    data: Any = None


def requests_in(line: bytes) -> list[ApiRequest]:
    """Empty for a record that is no reply. Raises ValueError."""
    kind = decode(line, _Kind).type
    reply = decode(line, _Reply) if kind == "assistant" else None
    if kind == "progress":
        reply = _subagents_reply(decode(line, _Progress))
    if reply is None:
        return []
    if reply.message.model == _SYNTHETIC and not reply.error:  # such as "No response requested."
        return []
    request = _request_of(reply)
    return [request, *_advisor_calls(request, nested(reply.message.usage, "iterations"))]


def _subagents_reply(progress: _Progress) -> _Reply | None:
    """Some versions of Claude Code repeat those in the launcher's transcript."""
    if nested(progress.data, "message", "type") != "assistant":
        return None
    own = {"timestamp": progress.timestamp, "sessionId": progress.session_id, "cwd": progress.cwd}
    return msgspec.convert(own | progress.data["message"] | {"isSidechain": True}, _Reply)


def _advisor_calls(request: ApiRequest, iterations: object) -> Iterator[ApiRequest]:
    """They go to a model of their own, and the reply's totals leave them out."""
    steps = iterations if isinstance(iterations, list) else []
    advice = (step for step in steps if nested(step, "type") == "advisor_message")
    for number, step in enumerate(advice):
        yield replace(
            request,
            id=f"{request.id} advisor {number}",
            model=str(step.get("model") or ""),
            requested="",
            effort="",
            counts=sound(tokens_in(step) | statuses(200)),
            calls={},
        )


def _request_of(reply: _Reply) -> ApiRequest:
    message, is_synthetic = reply.message, reply.message.model == _SYNTHETIC
    blocks = message.content if isinstance(message.content, list) else []
    counts = tokens_in(message.usage) | statuses(
        reply.api_error_status or (0 if is_synthetic else 200)
    )
    counts["thinking_tokens"] = nested(message.usage, "output_tokens_details", "thinking_tokens")
    counts["thinking_requests"] = any("thinking" in one.type for one in blocks)
    counts["signature_bytes"] = sum(len(one.signature or "") for one in blocks)
    counts["synthetic"] = is_synthetic
    counts["rate_limit_replies"] = is_synthetic and reply.error == "rate_limit"
    known_as = (reply.request_id if is_synthetic else "") or message.id or reply.uuid
    if message.id and not is_synthetic:
        known_as = reply_id(message.id, reply.request_id, counts)
    return ApiRequest(
        id=known_as or f"{reply.session_id} {reply.timestamp}",
        time=seconds_of(reply.timestamp),
        session=reply.session_id or "",
        folder=reply.cwd or "",
        agent=(reply.attribution_agent or SUBAGENT) if reply.is_sidechain else MAIN,
        model="" if is_synthetic else message.model or "",
        requested=reply.requested_model or "",
        effort=reply.effort if isinstance(reply.effort, str) else "",
        http_id=reply.request_id or "",
        counts=sound(counts),
        calls={
            (one.id or "")[-12:]: one.name or "" for one in blocks if one.type.endswith("tool_use")
        },
    )
