"""Running a command: in the daemon, or in a one-shot process if it needs no daemon.

A request is {"command", "arguments", "cwd", "env", "json"}, with "tool": true if the command is
an MCP tool's name. Messages come back until one has "result" or "error": {"line"} is output,
{"text"} part of a line, {"note"} a remark, {"progress": [label, done, total]}, {"ask"} a question
for the user, and {"read": path} asks for the next chunk of a file that the caller named.
{"pulse"} says only that a command which would stop if its caller hung up is still at work.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import IO, Any

from claude_hooks.client import launch, wire
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.client.transport import Connection, view

Message = dict[str, Any]
Listener = Callable[[Message], str | None]  # returns the answer to a question

START_SECONDS = 15.0
_CHUNK_BYTES = 1 << 20


def request(
    command: str, arguments: Mapping[str, Any] | None = None, *, as_json: bool = True
) -> Message:
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        raise UserError("the current folder no longer exists; change to another") from None
    fields = {"command": command, "arguments": dict(arguments or {}), "json": as_json}
    seen = os.fsdecode(view(os.fsencode(cwd)))
    return fields | {"cwd": cwd, "env": dict(os.environ), "view": seen}


def call(state: State, message: Message, listener: Listener | None = None) -> Message:
    """Runs a command in the daemon, starting that if need be, and returns the last message."""
    try:
        connection = _connect(state, listener)
    except launch.DaemonDownError as error:
        raise UserError(f"the daemon is not running: {error}") from None
    except OSError as error:
        raise UserError(
            f"the daemon is not answering ({error}); run `claude-hooks-daemon-ctl restart`"
        ) from None
    connection.deadline = None
    try:
        return _finish(_exchange(connection, message), listener, partial(_answer, connection))
    except ConnectionError as error:
        if isinstance(error, BrokenPipeError) and launch.running_pid(state):
            raise  # our own reader has left, as in `| head`
        raise UserError(f"the daemon went away ({error}); see `claude-hooks doctor`") from None


def _connect(state: State, listener: Listener | None) -> Connection:
    while True:
        try:
            return launch.connect_or_start(str(state), time.monotonic() + START_SECONDS)
        except launch.UpgradingError:
            pass
        except TimeoutError:  # a service's socket takes connections before the daemon does
            if not launch.is_upgrading(state):
                raise
        if listener:
            listener({"note": "Upgrading the stored memories. A large store takes some minutes."})
        while launch.is_upgrading(state):
            time.sleep(0.1)


def call_if_running(
    state: State, command: str, seconds: float = 2.0, arguments: Message | None = None
) -> Any:
    """A command's result if the daemon answers in time, else None. Never starts the daemon."""
    try:
        if launch.running_pid(state) is None:
            return None  # connecting would have systemd start it
        connection = Connection(str(state), time.monotonic() + seconds)
        return _finish(
            _exchange(connection, request(command, arguments)), None, partial(_answer, connection)
        )["result"]
    except OSError:
        return None


def ask_anyway(state: State, command: str, arguments: Message | None = None) -> Any:
    """An offline command's result: from the daemon if that is up, since it is quicker."""
    result = call_if_running(state, command, 1.0, arguments)
    return call_offline(state, request(command, arguments))["result"] if result is None else result


def call_offline(
    state: State, message: Message, listener: Listener | None = None, python: str = sys.executable
) -> Message:
    with subprocess.Popen(
        [*launch.daemon_command(python), "--once"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"CLAUDE_HOOKS_HOME": str(state)},
    ) as process:
        stdin = process.stdin
        assert stdin and process.stdout

        def send(line: bytes) -> None:
            stdin.write(line + b"\n")
            stdin.flush()

        with stdin:
            send(json.dumps(message).encode())
            return _finish(map(json.loads, process.stdout), listener, send)


def _finish(
    messages: Iterator[Message], listener: Listener | None, answer: Callable[[bytes], None]
) -> Message:
    for message in messages:
        if "error" in message:
            raise UserError(message["error"])
        if "result" in message:
            return message
        said = listener(message) if listener else None
        if "ask" in message or "edit" in message:
            answer(json.dumps(said).encode())
    raise UserError("the command ended without an answer; run the installer again")


def _answer(connection: Connection, data: bytes) -> None:
    connection.send(wire.CHUNK + data)


def _exchange(connection: Connection, message: Message) -> Iterator[Message]:
    body = wire.MESSAGE + json.dumps(message).encode()
    with closing(connection), ExitStack() as stack:
        if len(body) > wire.MAX_PAYLOAD:
            raise UserError("the request is over the limit of 32 MiB")
        connection.send(body)
        upload: IO[bytes] | None = None
        while True:
            reply = json.loads(connection.receive()[1:])
            if "read" in reply:
                upload = upload or stack.enter_context(_open_upload(reply["read"], message))
                connection.send(wire.CHUNK + upload.read(_CHUNK_BYTES))
            else:
                yield reply


def _open_upload(path: str, message: Message) -> IO[bytes]:
    if path not in message["arguments"].values():
        raise UserError(f"the daemon asked for {path}, which the command did not name")
    try:
        return sys.stdin.buffer if path == "-" else open(os.path.expanduser(path), "rb")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
