"""The Anthropic Messages API."""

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
    preserved_thinking,
)
from claude_hooks.providers.errors import RefusedError, UnreachableError

_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_STREAMED = {"text", "thinking", "signature", "partial_json"}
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
        blocks: dict[int, Json] = {}
        body = self._body(request)
        async with self._http.open("POST", "/v1/messages", body) as response:
            async for data in http.events(response.content.iter_any()):
                event = http.decoded(data, Json, place)
                if error := event.get("error"):
                    kind = UnreachableError if error.get("type") in _PASSING else RefusedError
                    raise kind(f"{place} broke off: {http.error_text(error)}")
                if event.get("type") == "ping":  # the server's sign of life, not the model's
                    continue
                delta = event.get("delta") or {}
                if opened := event.get("content_block"):
                    blocks[event["index"]] = opened
                for name in delta.keys() & _STREAMED:
                    block = blocks.get(event.get("index", 0), {})
                    block[name] = block.get(name, "") + delta[name]
                counts = event.get("usage") or event.get("message", {}).get("usage") or {}
                usage |= {name: count for name, count in counts.items() if count is not None}
                stop = delta.get("stop_reason") or stop
                answer.text += delta.get("text", "")
                await on_text(delta.get("text", ""))
        if not stop:
            raise UnreachableError(f"{place} ended its answer early")
        if stop == "refusal":
            raise RefusedError("the model declined to answer")
        content = list(blocks.values())
        for call in (block for block in content if block.get("type") == "tool_use"):
            arguments = arguments_of(call.get("partial_json", ""))
            answer.calls.append(ToolCall(call["id"], call["name"], arguments))
        if answer.calls and (extra := preserved_thinking.kept(body, content, answer)):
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
            body["messages"].append(_message(message, body))
        return body


def tokens_in(usage: Json) -> tuple[int, int]:
    return sum(usage.get(name) or 0 for name in _INPUT), usage.get("output_tokens") or 0


def _message(message: Message, body_so_far: Json) -> Json:
    """The API itself joins consecutive messages of one role, as tool results must be."""
    if message.answers:
        result = {"type": "tool_result", "tool_use_id": message.answers.id, "content": message.text}
        return {"role": "user", "content": [result]}
    blocks = preserved_thinking.restored(body_so_far, message)
    if not blocks:
        blocks = [{"type": "text", "text": message.text}] if message.text else []
        blocks += map(preserved_thinking.tool_use, message.calls)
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
