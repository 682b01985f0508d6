"""`claude-hooks mcp`: MCP over stdio, forwarded to the daemon's commands.

It uses the standard library only: one runs beside every session, and the SDK takes 68 MB.
"""

import json
import os
from dataclasses import dataclass
from typing import Any

from claude_hooks.client import mcp_stdio, rpc
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.client.parser import Parser

SERVER_NAME = "claude-hooks"
_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
# From this one on there is no handshake, and each request names its version.
_STATELESS_VERSION, _META = "2026-07-28", "io.modelcontextprotocol/"
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}  # the tools change with the config
_PARSE_ERROR, _INVALID_REQUEST, _NO_METHOD, _INVALID_PARAMS = -32700, -32600, -32601, -32602
_INTERNAL_ERROR, _UNSUPPORTED_VERSION = -32603, -32022

Json = dict[str, Any]


class _RequestError(Exception):
    """Its arguments are a JSON-RPC code, a message and any data."""


@dataclass(frozen=True)
class McpServer:
    program: str
    name: str
    tools: str = ""  # which of the daemon's sets
    variables: str = ""  # the start of the names of those that set its HTTP address
    port: int = 0


OWN = McpServer("claude-hooks mcp", SERVER_NAME)


def run(words: list[str], server: McpServer = OWN) -> int:
    parser = Parser(prog=server.program, description="Serve the MCP tools on stdin and stdout.")
    parser.add_argument("--project", metavar="DIR", help="act on this folder's project")
    if server.port:
        host, port = (os.environ.get(f"{server.variables}_{name}") for name in ("HOST", "PORT"))
        parser.add_argument("--http", action="store_true", help="serve POST /mcp, behind a token")
        parser.add_argument("--host", default=host or "127.0.0.1", help="else 127.0.0.1")
        parser.add_argument(
            "--port", type=int, default=port or server.port, help="else %(default)s"
        )
    options = parser.parse_args(words)
    folder = options.project or os.environ.get("CLAUDE_PROJECT_DIR") or "."
    if not os.path.isdir(folder := os.path.expanduser(folder)):
        raise UserError(f"{folder} is not a folder")
    state = State()
    bridge = _Bridge(state, os.path.realpath(folder), server)
    os.chdir("/")  # the folder may be deleted during the session
    if server.port and options.http:
        from claude_hooks.client.common.mcp_http import serve

        return serve(state, bridge.answer_line, options.host, options.port)
    mcp_stdio.serve(bridge.answer_line)
    return 0


class _Bridge:
    def __init__(self, state: State, folder: str, server: McpServer) -> None:
        self._state, self._folder, self._server = state, folder, server

    def answer_line(
        self, line: bytes, listener: rpc.Listener | None = None
    ) -> Json | list[Json] | None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return _error(None, _PARSE_ERROR, "the line is not JSON")
        if isinstance(message, list) and message:
            return list(filter(None, (self._answer(one, listener) for one in message)))
        return self._answer(message, listener)

    def _answer(self, message: Any, listener: rpc.Listener | None) -> Json | None:
        if not isinstance(message, dict):
            return _error(None, _INVALID_REQUEST, "a request is a JSON object")
        if "id" not in message or "method" not in message:
            return None  # a notification or a response
        parameters = message.get("params") or {}
        try:
            if not isinstance(parameters, dict):
                raise _RequestError(_INVALID_PARAMS, "params must be an object")
            is_stateless = _is_stateless(parameters)
            result = self._result(message["method"], parameters, listener)
            if is_stateless:
                result |= {"resultType": "complete"}
                result |= _NOT_CACHED if message["method"] == "tools/list" else {}
        except _RequestError as error:
            return _error(message["id"], *error.args)
        except (UserError, OSError) as error:
            return _error(message["id"], _INTERNAL_ERROR, str(error))
        return {"jsonrpc": "2.0", "id": message["id"], "result": result}

    def _result(self, method: object, parameters: Json, listener: rpc.Listener | None) -> Json:
        own = {"server": self._server.tools, "folder": self._folder}
        if method == "initialize":
            asked = parameters.get("protocolVersion")
            return {
                "protocolVersion": asked if asked in _VERSIONS else _VERSIONS[-1],
                "capabilities": {"tools": {}},
                "serverInfo": self._server_info(own),
            }
        if method == "server/discover":
            return _NOT_CACHED | {
                "resultType": "complete",
                "supportedVersions": [_STATELESS_VERSION, *_VERSIONS],
                "capabilities": {"tools": {}},
                "_meta": {f"{_META}serverInfo": self._server_info(own)},
            }
        if method == "tools/list":
            return {"tools": rpc.ask_anyway(self._state, "tools", own)["tools"]}
        if method == "tools/call":
            return self._call(parameters, listener)
        if method == "ping":
            return {}
        raise _RequestError(_NO_METHOD, f"there is no method {method}")

    def _server_info(self, own: Json) -> Json:
        version = rpc.ask_anyway(self._state, "tools", own)["version"]
        return {"name": self._server.name, "version": version}

    def _call(self, parameters: Json, listener: rpc.Listener | None) -> Json:
        name, arguments = parameters.get("name"), parameters.get("arguments") or {}
        meta = parameters.get("_meta")
        if not isinstance(name, str) or not isinstance(arguments, dict):
            raise _RequestError(_INVALID_PARAMS, "give a tool's name, and arguments as an object")
        if not name.startswith(self._server.tools):
            raise _RequestError(_INVALID_PARAMS, f"there is no tool {name}")
        request: Json = rpc.request(name, arguments) | {"cwd": self._folder, "tool": True}
        # Codex names its session with each call, and not in the server's environment.
        if isinstance(meta, dict) and "x-codex-turn-metadata" in meta:
            session = str(meta.get("sessionId") or meta.get("threadId"))
            request["env"] |= {"CODEX_SESSION_ID": session}
        try:
            data = rpc.call(self._state, request, listener)["result"]
        except (UserError, OSError) as error:
            return {"content": [{"type": "text", "text": str(error)}], "isError": True}
        if isinstance(data, str):
            return {"content": [{"type": "text", "text": data}], "isError": False}
        data = data if isinstance(data, dict) else {"results": data}
        text = json.dumps(data, ensure_ascii=False)
        return {"content": [{"type": "text", "text": text}], "structuredContent": data}


def _is_stateless(parameters: Json) -> bool:
    meta = parameters.get("_meta")
    asked = meta.get(f"{_META}protocolVersion") if isinstance(meta, dict) else None
    supported = [_STATELESS_VERSION, *_VERSIONS]
    if asked is not None and asked not in supported:
        data = {"supported": supported, "requested": asked}
        raise _RequestError(_UNSUPPORTED_VERSION, "that protocol version is not supported", data)
    return asked == _STATELESS_VERSION


def _error(request_id: object, code: int, message: str, data: Json | None = None) -> Json:
    error = {"code": code, "message": message} | ({"data": data} if data else {})
    return {"jsonrpc": "2.0", "id": request_id, "error": error}
