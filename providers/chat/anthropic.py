"""The Anthropic Messages API."""

import hashlib
import json
from dataclasses import replace
from typing import Any

from claude_hooks.providers import http
from claude_hooks.providers.chat import (
    Answer,
    Json,
    Message,
    OnText,
    Request,
    ToolCall,
    arguments_of,
)
from claude_hooks.providers.errors import RefusedError, UnreachableError

_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_PASSING = ("overloaded_error", "api_error", "rate_limit_error", "timeout_error")
_UNSUPPORTED = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_UNSUPPORTED |= {"minLength", "maxLength", "minItems", "maxItems"}


def headers(key: str) -> dict[str, str]:
    return {"x-api-key": key.strip(), "anthropic-version": "2023-06-01"}


class AnthropicChat:
    def __init__(self, client: http.Http, model: str) -> None:
        self._http, self._model = client, model

    async def complete(self, request: Request, on_text: OnText) -> Answer:
        answer, stop, place = Answer(), "", self._http.place
        usage: Json = {}
        calls: dict[int, Json] = {}
        thoughts: dict[int, Json] = {}
        body = self._body(request)
        async with self._http.open("POST", "/v1/messages", body) as response:
            async for data in http.events(response.content.iter_any()):
                event = http.decoded(data, Json, place)
                if error := event.get("error"):
                    kind = UnreachableError if error.get("type") in _PASSING else RefusedError
                    raise kind(f"{place} broke off: {http.error_text(error)}")
                if event.get("type") == "ping":  # the server's sign of life, not the model's
                    continue
                delta, block = event.get("delta") or {}, event.get("content_block") or {}
                if block.get("type") == "tool_use":
                    calls[event["index"]] = block | {"json": ""}
                if delta.get("type") == "input_json_delta" and event["index"] in calls:
                    calls[event["index"]]["json"] += delta["partial_json"]
                if block.get("type") in ("thinking", "redacted_thinking"):
                    thoughts[event["index"]] = block
                for name in delta.keys() & {"thinking", "signature"}:
                    thought = thoughts.get(event["index"], {})
                    thought[name] = thought.get(name, "") + delta[name]
                counts = event.get("usage") or event.get("message", {}).get("usage") or {}
                usage |= {name: count for name, count in counts.items() if count is not None}
                stop = delta.get("stop_reason") or stop
                answer.text += delta.get("text", "")
                await on_text(delta.get("text", ""))
        if not stop:
            raise UnreachableError(f"{place} ended its answer early")
        if stop == "refusal":
            raise RefusedError("the model declined to answer")
        answer.calls = [
            ToolCall(c["id"], c["name"], arguments_of(c["json"])) for c in calls.values()
        ]
        if answer.calls and (signed := [t for t in thoughts.values() if t.get("signature", True)]):
            extra = {"thinking": signed, "prefix": _prefix_of(body)}
            answer.calls[0] = replace(answer.calls[0], extra=extra)
        answer.input_tokens, answer.output_tokens = tokens_in(usage)
        answer.cut_short = stop in ("max_tokens", "model_context_window_exceeded")
        return answer

    def _body(self, request: Request) -> Json:
        body: Json = {
            "model": self._model,
            "messages": [],
            "max_tokens": request.max_tokens,
            "stream": True,
        }
        if request.system:
            body["system"] = request.system
        if request.tools:
            body["tools"] = [
                {"name": one.name, "description": one.description, "input_schema": one.parameters}
                for one in request.tools
            ]
        if request.schema:
            wanted = {"type": "json_schema", "schema": _acceptable(request.schema)}
            body["output_config"] = {"format": wanted}
        for message in request.messages:
            body["messages"].append(_message(message, _valid_thinking(message, body)))
        return body


def tokens_in(usage: Json) -> tuple[int, int]:
    return sum(usage.get(name) or 0 for name in _INPUT), usage.get("output_tokens") or 0


def _prefix_of(body: Json) -> str:
    prefix = [body.get(name) for name in ("system", "tools", "messages")]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def _valid_thinking(message: Message, body_so_far: Json) -> list[Json]:
    """Newer models refuse their own thinking once anything before it has changed."""
    extra = message.calls[0].extra if message.calls else None
    if extra and extra.get("prefix") == _prefix_of(body_so_far):
        return list(extra["thinking"])
    return []


def _message(message: Message, thinking: list[Json]) -> Json:
    """The API itself joins consecutive messages of one role, as tool results must be."""
    if message.answers:
        result = {"type": "tool_result", "tool_use_id": message.answers.id, "content": message.text}
        return {"role": "user", "content": [result]}
    blocks = list(thinking)
    blocks += [{"type": "text", "text": message.text}] if message.text else []
    blocks += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments or {}}
        for call in message.calls
    ]
    return {"role": message.role, "content": blocks}


def _acceptable(node: Any) -> Any:
    """The API wants closed objects and no bounds. The caller checks the answer against those."""
    if isinstance(node, list):
        return list(map(_acceptable, node))
    if not isinstance(node, dict):
        return node
    kept = {
        name: _acceptable(value)
        for name, value in node.items()
        if name not in _UNSUPPORTED or isinstance(value, dict)
    }
    return kept | ({"additionalProperties": False} if node.get("type") == "object" else {})
