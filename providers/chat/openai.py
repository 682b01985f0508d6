"""The OpenAI chat completions API, which llama-server and many others serve too."""

import json
from collections import defaultdict

from claude_hooks.providers import http
from claude_hooks.providers.chat import (
    Answer,
    Json,
    Message,
    OnText,
    Request,
    ToolCall,
    arguments_of,
    as_functions,
)
from claude_hooks.providers.errors import RefusedError, UnreachableError

_OLD_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"
_EFFORT = "reasoning_effort"


class _Calls:
    """Gathered from a stream's pieces. Gemini gives parallel calls one index, or none."""

    def __init__(self) -> None:
        self._calls: list[Json] = []
        self._by_index: dict[object, Json] = {}
        self._reasoning = ""

    def add(self, delta: Json) -> None:
        self._reasoning += delta.get("reasoning_content") or ""
        for part in delta.get("tool_calls") or ():
            call, function = self._by_index.get(part.get("index")), part.get("function") or {}
            is_named_anew = "index" not in part and function.get("name")
            if not call or is_named_anew or (part.get("id") or call["id"]) != call["id"] != "":
                call = self._by_index[part.get("index")] = defaultdict(str)
                self._calls.append(call)
            call["id"] = part.get("id") or call["id"]
            call["name"] = function.get("name") or call["name"]
            call["arguments"] += function.get("arguments") or ""
            call["extra_content"] = part.get("extra_content") or call["extra_content"]

    def whole(self) -> list[ToolCall]:
        calls = []
        for at, one in enumerate(self._calls):
            kept = {
                "extra_content": one["extra_content"],
                "reasoning_content": "" if at else self._reasoning,
            }
            extra = {name: value for name, value in kept.items() if value} or None
            calls.append(
                ToolCall(
                    one["id"] or f"call_{at}", one["name"], arguments_of(one["arguments"]), extra
                )
            )
        return calls


class OpenAiChat:
    def __init__(self, client: http.Http, model: str, refused: set[str] | None = None) -> None:
        """`refused` gathers the parameters that the model objects to, and may outlive this."""
        self._http, self._model = client, model
        self._refused = set() if refused is None else refused
        # OpenAI's newer models refuse the old name, and some other servers know only that.
        if client.place.endswith("api.openai.com"):
            self._refused.add(_OLD_LIMIT)

    async def complete(self, request: Request, on_text: OnText) -> Answer:
        """Which parameters a model refuses is known only from its refusal."""
        while True:
            body = self._body(request)
            try:
                return await self._complete(body, on_text)
            except RefusedError as error:
                if _OLD_LIMIT in body and _refuses_old_limit(error):
                    self._refused.add(_OLD_LIMIT)
                elif request.tools and _EFFORT not in body and _refuses_reasoning(error):
                    self._refused.add(_EFFORT)
                else:
                    raise

    async def _complete(self, body: Json, on_text: OnText) -> Answer:
        answer, finish, place, calls = Answer(), "", self._http.place, _Calls()
        async with self._http.open("POST", "/chat/completions", body) as response:
            async for data in http.events(response.content.iter_any()):
                if data.strip() == b"[DONE]":
                    finish = finish or "stop"
                    continue
                chunk = http.decoded(data, Json, place)
                if chunk.get("error"):
                    raise UnreachableError(
                        f"{place} broke off: {http.error_text(chunk)}", **http.error_fields(chunk)
                    )
                choice = (chunk.get("choices") or [{}])[0]
                delta, finish = choice.get("delta") or {}, choice.get("finish_reason") or finish
                calls.add(delta)
                if usage := chunk.get("usage"):
                    answer.input_tokens = usage.get("prompt_tokens") or 0
                    answer.output_tokens = usage.get("completion_tokens") or 0
                answer.text += delta.get("content") or ""
                await on_text(delta.get("content") or "")
        if not finish:
            raise UnreachableError(f"{place} ended its answer early")
        answer.calls, answer.cut_short = calls.whole(), finish == "length"
        return answer

    def _body(self, request: Request) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        body: Json = {
            "model": self._model,
            "messages": system + [_message(one) for one in request.messages],
            "stream": True,
            "stream_options": {"include_usage": True},
            _NEW_LIMIT if _OLD_LIMIT in self._refused else _OLD_LIMIT: request.max_tokens,
        }
        if request.tools:
            body["tools"] = as_functions(request.tools)
            if _EFFORT in self._refused:
                body[_EFFORT] = "none"
        if request.schema:
            wanted = {"name": "answer", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        return body


def _refuses_old_limit(error: RefusedError) -> bool:
    if (error.code, error.parameter) == ("unsupported_parameter", _OLD_LIMIT):
        return True
    return _NEW_LIMIT in str(error)  # some gateways pass on OpenAI's message without its fields


def _refuses_reasoning(error: RefusedError) -> bool:
    """GPT-5.6 reasons by default, and on this route takes tools only when it does not."""
    return error.parameter == _EFFORT or _EFFORT in str(error)


def _message(message: Message) -> Json:
    fields: Json = {"role": message.role, "content": message.text}
    if message.calls:
        fields["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments or {})},
            }
            | _kept(call, "extra_content")
            for call in message.calls
        ]
        fields |= _kept(message.calls[0], "reasoning_content")
    return fields | ({"tool_call_id": message.answers.id} if message.answers else {})


def _kept(call: ToolCall, name: str) -> Json:
    return {name: call.extra[name]} if call.extra and name in call.extra else {}
