"""`claude -p`, on the user's own login. It runs no hook, tool or MCP server."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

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
from claude_hooks.providers.chat.anthropic import tokens_in
from claude_hooks.providers.child import Child
from claude_hooks.providers.errors import RefusedError, UnreachableError

_FLAGS = (
    *("-p", "--tools", "", "--strict-mcp-config", "--no-session-persistence"),
    *("--output-format", "stream-json", "--verbose", "--include-partial-messages"),
)
_SAFE_MODE = "--safe-mode"
# Before 2.1.169, which has no such flag, each kind of customisation is turned off by itself.
_BEFORE_SAFE_MODE = ("--settings", '{"disableAllHooks": true}', "--disable-slash-commands")
_WITHOUT_NOTES = {"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
_SYSTEM = "Follow the instructions in the message, and answer directly."


class ClaudeCliChat:
    def __init__(self, program: str, env: Mapping[str, str], model: str) -> None:
        self._command = [program, *_FLAGS, "--system-prompt", _SYSTEM, f"--model={model}"]
        # A second lock: hooks that an administrator manages run even in safe mode.
        self._env = {**os.environ, **env, **_WITHOUT_NOTES, "CLAUDE_HOOKS_DISABLED": "1"}

    async def complete(self, request: Request, on_text: OnText) -> Answer:
        try:
            return await self._complete([_SAFE_MODE], request, on_text)
        except RefusedError as error:
            if f"unknown option '{_SAFE_MODE}'" not in str(error):
                raise
        return await self._complete(_BEFORE_SAFE_MODE, request, on_text)

    async def _complete(self, flags: Sequence[str], request: Request, on_text: OnText) -> Answer:
        schema = _with_calls(request) if request.tools else request.schema
        command = [*self._command, *flags]
        command += ["--json-schema", json.dumps(schema)] if schema else []
        child = await Child.start(command, self._env, Path("/"), talks=True)
        result: Json = {}
        stray = ""
        try:
            child.write(_prompt(request).encode(), last=True)
            async for line in http.lines(child.output()):
                if not (record := _record(line)):
                    stray = line.decode(errors="replace")[:200] or stray
                result = record if record.get("type") == "result" else result
                event = record["event"] if record.get("type") == "stream_event" else {}
                await on_text("" if schema else event.get("delta", {}).get("text", ""))
        finally:
            await child.stop()
        if not result:
            raise RefusedError(f"claude -p gave no answer ({stray or child.last_words})")
        if result.get("is_error"):  # its `subtype` says "success" even so
            status = result.get("api_error_status") or 0
            kind = UnreachableError if status == 429 or status >= 500 else RefusedError
            raise kind(
                f"claude -p said: {str(result.get('result') or result.get('subtype'))[:200]}"
            )
        answer = _answer(request, result)
        await on_text(answer.text if schema else "")
        return answer


def _record(line: bytes) -> Json:
    with suppress(RefusedError):
        return http.decoded(line, Json, "")
    return {}


def _prompt(request: Request) -> str:
    """All on stdin, since other users can read a command line."""
    parts = [f"<instructions>\n{request.system}\n</instructions>"] if request.system else []
    if request.tools:
        offered = json.dumps([vars(tool) for tool in request.tools])
        parts.append(f"To use any of these tools, list the calls in `calls`: {offered}")
    return "\n\n".join(parts + [_turn(message) for message in request.messages])


def _turn(message: Message) -> str:
    """In tags, which also keeps a leading slash from being taken for a command."""
    calls = "".join(f"\n(calls {c.name} with {json.dumps(c.arguments)})" for c in message.calls)
    source = f"(from {message.answers.name}) " if message.answers else ""
    return f"<{message.role}>\n{source}{message.text}{calls}\n</{message.role}>"


def _with_calls(request: Request) -> Json:
    """The CLI takes no tools of ours, so calls are asked for as part of a structured answer."""
    names = {"type": "string", "enum": [tool.name for tool in request.tools]}
    call = {"type": "object", "properties": {"name": names, "arguments": {"type": "object"}}}
    calls = {"type": "array", "items": call | {"required": ["name", "arguments"]}}
    properties = {"answer": request.schema or {"type": "string"}, "calls": calls}
    return {"type": "object", "properties": properties, "required": ["calls"]}


def _answer(request: Request, result: Json) -> Answer:
    value = result.get("structured_output") or result.get("result") or ""
    calls = []
    if request.tools and isinstance(value, dict):
        calls = [
            ToolCall(f"call_{os.urandom(6).hex()}", one["name"], arguments_of(one["arguments"]))
            for one in value.get("calls", ())
        ]
        value = value.get("answer", "")
    text = value if isinstance(value, str) else json.dumps(value)
    return Answer(text, calls, *tokens_in(result.get("usage") or {}), result.get("total_cost_usd"))
