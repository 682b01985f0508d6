"""OpenAI's chat completions format, from the server's side. No I/O."""

import json
import time
import uuid
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from claude_hooks.daemon.hosts.events import nested
from claude_hooks.daemon.opinions.agent.loop import Thread
from claude_hooks.providers.chat import Json, Message, ToolCall, ToolOffer, arguments_of

Count = Annotated[int, Meta(ge=1)]


class _Function(msgspec.Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None
    arguments: str = ""


class _Tool(msgspec.Struct):
    """An offer or a call."""

    function: _Function
    id: str = ""


class _Text(msgspec.Struct):
    type: Literal["text"]
    text: str


class _Message(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Text] | None = None
    tool_calls: list[_Tool] | None = None
    tool_call_id: str = ""

    @property
    def text(self) -> str:
        parts = self.content or ""
        return parts if isinstance(parts, str) else "\n".join(one.text for one in parts)


class CompletionRequest(msgspec.Struct):
    messages: list[_Message]
    model: str = ""
    stream: bool | None = None
    stream_options: Json | None = None
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    n: Literal[1] | None = None
    tools: list[_Tool] | None = None
    tool_choice: Literal["auto", "none"] | None = None
    response_format: Json | None = None

    @property
    def system(self) -> str:
        return "\n\n".join(m.text for m in self.messages if m.role in ("system", "developer"))

    @property
    def schema(self) -> Json | None:
        if nested(self.response_format, "type") == "json_object":
            return {"type": "object"}
        schema = nested(self.response_format, "json_schema", "schema")
        return schema if isinstance(schema, dict) else None

    def offers(self) -> list[ToolOffer]:
        functions = [one.function for one in self.tools or () if self.tool_choice != "none"]
        return [
            ToolOffer(f.name, f.description or "", f.parameters or {"type": "object"})
            for f in functions
        ]

    def thread(self) -> Thread:
        """Raises ValueError."""
        messages: list[Message] = []
        made: dict[str, ToolCall] = {}
        for one in self.messages:
            if one.role == "tool":
                if one.tool_call_id not in made:
                    raise ValueError("a tool's message answers no call")
                messages.append(Message("tool", one.text, answers=made[one.tool_call_id]))
            elif one.role == "user" or one.role == "assistant":
                calls = [
                    ToolCall(call.id, call.function.name, arguments_of(call.function.arguments))
                    for call in one.tool_calls or ()
                ]
                made |= {call.id: call for call in calls}
                messages.append(Message(one.role, one.text, calls))
        if not messages or messages[-1].role == "assistant":
            raise ValueError("the last message must be the user's or a tool's")
        return Thread(messages=messages)


class Completion:
    def __init__(self, model: str) -> None:
        self._common = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time())}
        self._common["model"] = model

    def whole(self, text: str, last: Message, thread: Thread) -> Json:
        message = {"role": "assistant", "content": text or None} | calls_of(last)
        choice = {"index": 0, "message": message, "finish_reason": ending(last, thread)}
        return self._common | {"object": "chat.completion", "choices": [choice]} | usage(thread)

    def chunk(self, delta: Json | None, finish: str | None = None) -> Json:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        return self._common | {"object": "chat.completion.chunk", "choices": choices}


def calls_of(last: Message) -> Json:
    calls = [
        {"index": at, "id": one.id, "type": "function"}
        | {"function": {"name": one.name, "arguments": json.dumps(one.arguments or {})}}
        for at, one in enumerate(last.calls)
    ]
    return {"tool_calls": calls} if calls else {}


def ending(last: Message, thread: Thread) -> str:
    return "tool_calls" if last.calls else "length" if thread.cut_short else "stop"


def usage(thread: Thread) -> Json:
    counts = {"prompt_tokens": thread.input_tokens, "completion_tokens": thread.output_tokens}
    return {"usage": counts | {"total_tokens": sum(counts.values())}}


def error(message: str, code: str) -> Json:
    kind = "api_error" if code == "upstream_failed" else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
