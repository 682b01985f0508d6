"""An API on a bare socket, so that a test sees and chooses every byte."""

import json
import socket
import socketserver
import threading
from contextlib import suppress

from tests.support.servers import free_port
from tests.support.user import eventually


def sse(*texts, usage=None, message_id="msg_1"):
    usage = usage or {"input_tokens": 12, "output_tokens": 1, "cache_read_input_tokens": 300}
    events = [
        {
            "type": "message_start",
            "message": {"id": message_id, "model": "claude-b", "usage": usage},
        },
        {"type": "content_block_start", "content_block": {"type": "thinking"}},
        {"type": "content_block_delta", "delta": {"type": "signature_delta", "signature": "abcd"}},
        {"type": "content_block_start", "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": t}}
            for t in texts
        ),
        {"type": "content_block_start", "content_block": {"type": "tool_use", "name": "Read"}},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"output_tokens": 210},
        },
    ]
    return b"".join(b"event: x\ndata: %s\n\n" % json.dumps(one).encode() for one in events)


def head(*headers, status="200 OK"):
    return "\r\n".join([f"HTTP/1.1 {status}", *headers, "", ""]).encode()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def whole(body, *headers, status="200 OK"):
    return head(*headers, f"Content-Length: {len(body)}", status=status) + body


STREAM = head("Content-Type: text/event-stream", "Transfer-Encoding: chunked")


def read_message(file):
    """The first line, the headers and the body."""
    first, headers = file.readline().decode().strip(), []
    while line := file.readline().decode().strip():
        headers.append(tuple(line.split(": ", 1)))
    named = {name.lower(): value for name, value in headers}
    if "transfer-encoding" not in named:
        return first, headers, file.read(int(named.get("content-length", 0)))
    body = b""
    while size := int(file.readline(), 16):
        body += file.read(size + 2)[:-2]
    file.readline()
    return first, headers, body


class Upstream(socketserver.ThreadingTCPServer):
    """`answer` is bytes, or a function of the connection."""

    daemon_threads, request_queue_size = True, 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests, self.connections = [], 0
        self.answer = whole(sse("ok"), "Content-Type: text/event-stream")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        with suppress(OSError):
            while (request := read_message(self.rfile))[0]:
                self.server.requests.append(request)
                answer = self.server.answer
                answer(self.connection) if callable(answer) else self.wfile.write(answer)


class Proxy:
    """A user's proxy, turned on as they would."""

    def __init__(self, user, upstream_url, **config):
        self.user, self.port = user, free_port()
        self.config = {"upstream": upstream_url, "listen_port": self.port} | config
        user.use(proxy=self.config)
        user.cli("enable", "proxy")

    def set(self, **config):
        self.config |= config
        self.user.use(proxy=self.config | {"enabled": True})

    def open(self, body=b"", *headers, line="POST /v1/messages?beta=true"):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        host = [] if any(one.startswith("Host") for one in headers) else ["Host: 127.0.0.1"]
        lines = [
            f"{line} HTTP/1.1",
            *host,
            *headers,
            *([f"Content-Length: {len(body)}"] if body else []),
        ]
        with socket.create_connection(("127.0.0.1", self.port), 20) as connection:
            connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
            return connection.makefile("rb")

    def ask(self, *arguments, **options):
        with self.open(*arguments, **options) as file:
            return read_message(file)

    def log(self, count):
        def lines():
            files = sorted(self.user.state.root.glob("proxy/*.jsonl"))
            found = [json.loads(line) for f in files for line in f.read_text().splitlines()]
            return len(found) >= count and found

        return eventually(lines)


def message(text="Hello", **fields):
    return {"model": "claude-a", "messages": [{"role": "user", "content": text}]} | fields
