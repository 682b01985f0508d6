"""Drive the real Claude Code CLI against a scripted, local Messages API.

The CLI gets a dummy key, and its HTTPS proxy is the scripted API, which refuses to tunnel, so no
request leaves loopback.
"""

from __future__ import annotations

import json
import subprocess
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
DUMMY_KEY = "dummy"


@dataclass(frozen=True)
class Reply:
    """One scripted model turn: text, tool calls, or an HTTP error.

    Each reply is used once, in order. With `when`, it answers only a request whose messages
    contain that text (use it to address a subagent; "" matches anything). Without `when`, it
    answers only requests that offer tools, so that side calls such as titles do not consume it.
    """

    text: str = ""
    tools: Sequence[tuple[str, Json]] = ()
    thinking: str = ""
    status: int = 200
    when: str | None = None
    delay: float = 0.0
    input_tokens: int = 100

    def answers(self, body: Json) -> bool:
        if self.when is None:
            return bool(body.get("tools"))
        return self.when in json.dumps(
            body.get("messages") or body.get("input"), ensure_ascii=False
        )


def tool(name: str, /, **arguments: Any) -> Reply:
    """A reply that makes a single tool call."""
    return Reply(tools=[(name, arguments)])


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: Json
    at: float  # time.monotonic() on arrival


@dataclass(frozen=True)
class Result:
    returncode: int
    stdout: str
    stderr: str
    requests: list[Request]

    @property
    def events(self) -> list[Json]:
        """The stream-json records the CLI printed; the one of type "result" is the outcome."""
        return [json.loads(line) for line in self.stdout.splitlines() if line.startswith("{")]

    def model_saw(self, text: str) -> bool:
        return any(text in json.dumps(r.body, ensure_ascii=False) for r in self.requests)


def _blocks(reply: Reply) -> Iterator[tuple[Json, list[Json]]]:
    """Each content block as (opening value, deltas)."""
    if reply.thinking:
        yield (
            {"type": "thinking", "thinking": "", "signature": ""},
            [
                {"type": "thinking_delta", "thinking": reply.thinking},
                {"type": "signature_delta", "signature": "bW9jaw=="},
            ],
        )
    if reply.text:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": reply.text}]
    for name, arguments in reply.tools:
        call_id = f"toolu_{uuid.uuid4().hex[:24]}"
        yield (
            {"type": "tool_use", "id": call_id, "name": name, "input": {}},
            [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}],
        )


def _message(reply: Reply, model: str) -> Json:
    usage = {
        "input_tokens": reply.input_tokens,
        "output_tokens": 1,
        "cache_creation_input_tokens": 20,
        "cache_read_input_tokens": 300,
    }
    return {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": usage,
    }


def _stream(reply: Reply, model: str) -> Iterator[Json]:
    yield {"type": "message_start", "message": _message(reply, model)}
    for index, (block, deltas) in enumerate(_blocks(reply)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if reply.tools else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 42}}
    yield {"type": "message_stop"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: MockAPI

    def _serve(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        body: Json = json.loads(raw) if raw else {}
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(
            Request(self.command, self.path, headers, body, time.monotonic())
        )
        self.route(self.path.partition("?")[0], body)

    def route(self, path: str, body: Json) -> None:
        if path.endswith("/v1/messages/count_tokens"):
            self._send(200, json.dumps({"input_tokens": 100}))
        elif path.endswith("/v1/messages"):
            self._answer(self.server.take(body), body)
        else:
            self.error(404)

    do_GET = do_HEAD = do_POST = _serve  # noqa: N815

    def _answer(self, reply: Reply, body: Json) -> None:
        time.sleep(reply.delay)
        if reply.status != 200:
            self.error(reply.status)
        elif body.get("stream"):
            self.send_events(_stream(reply, body["model"]))
        else:  # non-streaming calls get text only
            final = {"content": [{"type": "text", "text": reply.text}], "stop_reason": "end_turn"}
            self._send(200, json.dumps(_message(reply, body["model"]) | final))

    def send_events(self, events: Iterable[Json]) -> None:
        text = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        self._send(200, text, "text/event-stream")

    def error(self, status: int) -> None:
        kind = {404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}
        error = {"type": kind.get(status, "invalid_request_error"), "message": "scripted error"}
        self._send(status, json.dumps({"type": "error", "error": error}))

    def _send(self, status: int, text: str, content_type: str = "application/json") -> None:
        data = text.encode()
        try:
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(data)))
            self.send_header("request-id", f"req_{uuid.uuid4().hex[:24]}")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)
        except ConnectionError:  # the client was interrupted
            self.close_connection = True

    def log_message(self, format: str, *args: Any) -> None:
        pass


class MockAPI(ThreadingHTTPServer):
    """A scripted Messages API on a free loopback port. Use it as a context manager."""

    def __init__(self, replies: Sequence[Reply] = (), handler: type[Handler] = Handler) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = list(replies)
        self.requests: list[Request] = []
        self._lock = threading.Lock()

    def take(self, body: Json) -> Reply:
        with self._lock:
            for index, reply in enumerate(self.replies):
                if reply.answers(body):
                    return self.replies.pop(index)
        return Reply("ok")

    def __enter__(self) -> MockAPI:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc: object) -> None:
        self.shutdown()
        self.server_close()


def clean_env(home: Path, base_url: str) -> dict[str, str]:
    """The CLI's whole environment: nothing is inherited from the caller."""
    tmp = home / "tmp"
    tmp.mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(home),
        "PATH": "/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "TMPDIR": str(tmp),
        "CLAUDE_CODE_TMPDIR": str(tmp),
        "XDG_RUNTIME_DIR": str(tmp),
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "ANTHROPIC_BASE_URL": base_url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "HTTPS_PROXY": base_url,
        "NO_PROXY": "127.0.0.1",
    }


def run(
    claude: Path | str,
    home: Path,
    project: Path,
    prompt: str,
    replies: Sequence[Reply] = (),
    *,
    args: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    timeout: float = 60,
) -> Result:
    """Run `claude -p` once. Hooks come from `home/.claude/settings.json`, as for a real user."""
    project.mkdir(parents=True, exist_ok=True)
    command = [str(claude), "-p", "--output-format", "stream-json", "--verbose", *args]
    with MockAPI(replies) as api:
        done = subprocess.run(
            command,
            input=prompt,
            cwd=project,
            env={**clean_env(home, api.url), **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
            check=False,
        )
    return Result(done.returncode, done.stdout, done.stderr, api.requests)


def ask(claude, user, project, prompt, replies=(), args=(), env=None):
    """One prompt of a user's, in the real Claude Code, until our daemon has dealt with it."""
    args = ["--permission-mode", "acceptEdits", *args]
    result = run(claude, user.home, project, prompt, replies, args=args, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    user.settle()
    return result


def plugin_command(claude, user, *words):
    with MockAPI() as api:
        env = clean_env(user.home, api.url)
        done = subprocess.run(
            [claude, "plugin", *words], env=env, cwd=user.home, capture_output=True
        )
    assert not done.returncode, done.stdout + done.stderr
