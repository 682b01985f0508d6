"""Ollama's own chat API, which unlike its OpenAI one can set the context length."""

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
from claude_hooks.providers.errors import UnreachableError
from claude_hooks.providers.ollama import Ollama


class OllamaChat:
    def __init__(self, server: Ollama, model: str, context: int) -> None:
        self._server, self._model, self._context = server, model, context

    async def complete(self, request: Request, on_text: OnText) -> Answer:
        answer, done = Answer(), False
        async for chunk in self._server.stream("/api/chat", self._body(request)):
            message = chunk.get("message") or {}
            for call in message.get("tool_calls") or ():
                name, arguments = call["function"]["name"], call["function"].get("arguments")
                call_id = call.get("id") or f"call_{len(answer.calls)}"
                answer.calls.append(ToolCall(call_id, name, arguments_of(arguments or {})))
            answer.text += message.get("content") or ""
            await on_text(message.get("content") or "")
            if chunk.get("done"):
                answer.input_tokens = chunk.get("prompt_eval_count") or 0
                answer.output_tokens = chunk.get("eval_count") or 0
                answer.cut_short = chunk.get("done_reason") == "length"
                done = True
        if not done:
            raise UnreachableError(f"{self._server.http.place} ended its answer early")
        return answer

    def _body(self, request: Request) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        body: Json = {
            "model": self._model,
            "messages": system + [_message(one) for one in request.messages],
            "think": False,
            "truncate": False,  # or an over-long prompt is cut without a word
            "keep_alive": self._server.keep_alive,
            "options": {
                "num_ctx": max(self._context, request.context),
                "num_predict": request.max_tokens,
            },
        }
        body |= {"tools": as_functions(request.tools)} if request.tools else {}
        return body | ({"format": request.schema} if request.schema else {})


def _message(message: Message) -> Json:
    fields: Json = {"role": message.role, "content": message.text}
    if message.calls:
        fields["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments or {}}}
            for call in message.calls
        ]
    if message.answers:
        fields |= {"tool_name": message.answers.name, "tool_call_id": message.answers.id}
    return fields
