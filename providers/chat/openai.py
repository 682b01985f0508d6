"""The OpenAI chat completions API, which llama-server and many others serve too."""

import json
from collections import defaultdict

from .. import http
from ..errors import UnreachableError
from . import Answer, Json, Message, OnText, Request, ToolCall, arguments_of, as_functions


class OpenAiChat:
    def __init__(self, client: http.Http, model: str) -> None:
        self._http, self._model = client, model

    async def complete(self, request: Request, on_text: OnText) -> Answer:
        answer, finish, place = Answer(), "", self._http.place
        calls: dict[int, dict[str, str]] = defaultdict(lambda: defaultdict(str))
        async with self._http.open("POST", "/chat/completions", self._body(request)) as response:
            async for data in http.events(response.content.iter_any()):
                if data.strip() == b"[DONE]":
                    finish = finish or "stop"
                    continue
                chunk = http.decoded(data, Json, place)
                if chunk.get("error"):
                    raise UnreachableError(f"{place} broke off: {http.error_text(chunk)}")
                choice = (chunk.get("choices") or [{}])[0]
                delta, finish = choice.get("delta") or {}, choice.get("finish_reason") or finish
                for at, part in enumerate(delta.get("tool_calls") or ()):
                    call, function = calls[part.get("index", at)], part.get("function") or {}
                    call["id"] = part.get("id") or call["id"]
                    call["name"] = function.get("name") or call["name"]
                    call["arguments"] += function.get("arguments") or ""
                if usage := chunk.get("usage"):
                    answer.input_tokens = usage.get("prompt_tokens") or 0
                    answer.output_tokens = usage.get("completion_tokens") or 0
                answer.text += delta.get("content") or ""
                await on_text(delta.get("content") or "")
        if not finish:
            raise UnreachableError(f"{place} ended its answer early")
        answer.calls = [
            ToolCall(call["id"] or f"call_{at}", call["name"], arguments_of(call["arguments"]))
            for at, call in calls.items()
        ]
        answer.cut_short = finish == "length"
        return answer

    def _body(self, request: Request) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        # OpenAI's newer models refuse the old name, and some other servers know only that.
        limit = "max_completion_tokens" if self._http.place == "api.openai.com" else "max_tokens"
        body: Json = {
            "model": self._model,
            "messages": system + [_message(one) for one in request.messages],
            "stream": True,
            "stream_options": {"include_usage": True},
            limit: request.max_tokens,
        }
        if request.tools:
            body["tools"] = as_functions(request.tools)
        if request.schema:
            wanted = {"name": "answer", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        return body


def _message(message: Message) -> Json:
    fields: Json = {"role": message.role, "content": message.text}
    if message.calls:
        fields["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments or {})},
            }
            for call in message.calls
        ]
    return fields | ({"tool_call_id": message.answers.id} if message.answers else {})
