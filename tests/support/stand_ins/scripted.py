"""HTTP servers for what cannot run here: Hindsight, and models that misbehave on cue."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support.servers import free_port


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.body = json.loads(raw) if raw else None
        self.server.owner.requests.append(self)
        self.server.owner.thawed.wait()
        with suppress(ConnectionError):
            if self.server.owner.server is self.server:  # else it was killed while frozen
                self.server.owner.serve(self)

    do_GET = do_POST = do_PUT = do_DELETE = _serve  # noqa: N815

    def reply(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, **{"Content_Length": len(data)} | headers)
        self.wfile.write(data)

    def begin(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def events(self, *items):
        self.begin(Content_Type="text/event-stream")
        for item in items:
            self.wfile.write(
                f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n".encode()
            )

    def log_message(self, *_):
        pass


class Scripted:
    """Each step answers one request, and the last answers all the rest."""

    def __init__(self, *steps):
        self.steps, self.requests = list(steps), []
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.thawed = threading.Event()
        self.server = None

    def serve(self, request):
        (self.steps.pop(0) if len(self.steps) > 1 else self.steps[0])(request)

    def start(self):
        self.thawed.set()
        self.server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self.server.owner = self
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def freeze(self):
        self.thawed.clear()

    def kill(self):
        if self.server:
            self.server.shutdown()
            self.server.socket.close()
            self.server = None
        self.thawed.set()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()


def says(text):
    """A step of an OpenAI-compatible chat server."""
    chunks = [{"choices": [{"delta": {"content": word}}]} for word in re.findall(r"\S+\s*", text)]
    usage = {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
    end = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    return lambda request: request.events(*chunks, end, usage, "[DONE]")


def fails(status, **headers):
    return lambda request: request.reply(
        {"error": {"message": "scripted fault"}}, status, **headers
    )


def stalls(request):
    request.events({"choices": [{"delta": {"content": "half an "}}]})
    request.rfile.read(1)  # until the client leaves


class Hindsight(Scripted):
    """The routes of its client 1.1.0. Each line of a document stands for an extracted fact."""

    def __init__(self, token=""):
        super().__init__()
        self.token, self.banks = token, {}
        self.operations, self.status_of_new = {}, "completed"

    def serve(self, request):
        route = re.fullmatch("/v1/default/banks/([^/]+)(.*)", request.path)
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return request.reply({"detail": "Invalid API key"}, 401)
        name, path = unquote(route[1]), f"{request.command} {route[2]}"
        if path == "PUT ":
            self.banks.setdefault(name, {})
            return request.reply({"bank_id": name})
        bank = self.banks[name]
        if route[2].startswith("/operations"):
            return self.serve_operations(request, *route[2].partition("?")[0].split("/")[2:])
        if path == "POST /memories":
            operation = {"id": str(len(self.requests)), "status": self.status_of_new}
            payload = {"contents": request.body["items"]}
            self.operations[operation["id"]] = operation | {"task_payload": payload}
            if self.status_of_new == "completed":
                bank |= {item["document_id"]: item for item in request.body["items"]}
            return request.reply({"success": True, "items_count": len(request.body["items"])})
        if path == "POST /memories/recall":
            tags = set(request.body.get("tags") or ())
            results = [
                {"id": "1", "text": line, "tags": item["tags"], "document_id": document}
                | {"mentioned_at": item["timestamp"], "type": "world"}
                for document, item in reversed(bank.items())
                if not tags or not item["tags"] or tags & set(item["tags"])
                for line in item["content"].split("\n")
            ]
            return request.reply({"results": results})
        known = bank.pop(unquote(path.removeprefix("DELETE /documents/")), None)
        return request.reply(
            {"success": True} if known else {"detail": "Not found"}, 200 if known else 404
        )

    def serve_operations(self, request, name=None, action=None):
        if name is None:
            listed = [{"id": key, "status": one["status"]} for key, one in self.operations.items()]
            return request.reply({"operations": listed})
        operation = self.operations[name]
        if request.command == "GET":
            return request.reply(operation)
        if (operation["status"] in ("pending", "processing")) == (action == "delete"):
            return request.reply({"detail": "Not in that state"}, 409)
        operation["status"] = "cancelled"
        if action == "delete":
            del self.operations[name]
        return request.reply({"success": True})


def calls(*wanted):
    """A step that calls tools, each as its name and its arguments or their raw text."""
    parts = [
        {"index": at, "id": f"c{at}", "function": {"name": name, "arguments": text}}
        for at, (name, given) in enumerate(wanted)
        for text in [given if isinstance(given, str) else json.dumps(given)]
    ]
    chunk = {"choices": [{"delta": {"tool_calls": parts}, "finish_reason": "tool_calls"}]}
    return lambda request: request.events(chunk, "[DONE]")


class Models(Scripted):
    """An OpenAI-compatible server with steps for each role or model, by its name."""

    def __init__(self):
        super().__init__(says("ok"))
        self.scripts = {}

    def serve(self, request):
        if request.command != "GET":
            names = request.body["model"], role_of(request.body)
            steps = next((self.scripts[one] for one in names if one in self.scripts), self.steps)
            (steps.pop(0) if len(steps) > 1 else steps[0])(request)
        else:
            request.reply({"data": [{"id": "m", "max_model_len": 4096}, {"id": "other"}]})

    def asked(self, role=None):
        bodies = [one.body for one in self.requests if one.body]
        return [one for one in bodies if role in (None, role_of(one))]


def role_of(body):
    found = re.match("You are the (.*?) of a council", body["messages"][0]["content"])
    return found and found[1].replace(" ", "_")
