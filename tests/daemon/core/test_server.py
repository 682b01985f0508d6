import json
import socket
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from claude_hooks.client import transport, wire
from claude_hooks.client.common.errors import UserError
from tests.support.user import eventually


def connect(user):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(20)
    client.connect(transport.address(str(user.state)))
    return client


@pytest.mark.slow
def test_a_client_without_the_key_gets_nothing(shared):
    with connect(shared) as client:
        client.sendall(wire.frame(wire.MAGIC + b"n" * 16))
        answer = client.recv(100)[4:]
        signer = wire.Signer(b"wrong", b"n" * 16 + answer[:16], daemon=False)
        client.sendall(wire.frame(signer.proof) + signer.seal(b'M{"command":"ping","cwd":"/"}'))
        assert client.recv(100) == b""


@pytest.mark.parametrize("opening", [(4097).to_bytes(4, "big"), wire.frame(b"GET / HTTP/1.1")])
def test_a_bad_opening_is_cut_off(shared, opening):
    with connect(shared) as client:
        client.sendall(opening)
        assert client.recv(100) == b""


def test_an_unsigned_frame_is_cut_off(shared):
    connection = transport.Connection(str(shared.state), time.monotonic() + 20)
    connection._write(wire.frame(bytes(32) + b'M{"command":"ping","cwd":"/"}'))
    with pytest.raises(ConnectionError):
        connection.receive()


@pytest.mark.parametrize("fault", ["replayed", "altered", "oversized"])
def test_a_bad_frame_after_the_handshake_does_nothing(shared, project, fault):
    first, second = (transport.Connection(str(shared.state), time.monotonic() + 20) for _ in "12")
    request = {"command": "memory add", "cwd": str(project), "arguments": {"text": "note 1"}}
    sealed = first._signer.seal(b"M" + json.dumps(request).encode())
    connection, data = {
        "replayed": (second, sealed),
        "altered": (first, sealed.replace(b"note 1", b"note 2")),
        "oversized": (first, (wire.MAX_FRAME + 1).to_bytes(4, "big")),
    }[fault]
    connection._write(data)
    with pytest.raises(ConnectionError):
        connection.receive()
    first.close()
    second.close()
    assert shared.texts(project) == []


def test_a_stalled_client_disturbs_nobody(shared):
    with connect(shared) as client:
        client.sendall(b"\0\0")
        assert shared.call("ping")["pid"] == shared.pid


def test_the_socket_and_the_state_are_private(shared):
    shared.remember(shared.folder(), "a note")
    assert Path(transport.address(str(shared.state))).parent.stat().st_mode & 0o777 == 0o700
    for name in ("key", "memory.db", "state.db", "daemon.log"):
        assert (shared.state.root / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("command", "arguments", "message"),
    [
        ("nonsense", {}, "no command"),
        ("memory search", {}, "query is required"),
        ("memory search", {"query": "a", "k": 0}, "k: Expected `int` >= 1"),
        ("memory search", {"query": "a", "depth": 1}, "takes no depth"),
    ],
)
def test_a_bad_request_gets_one_clear_line(shared, command, arguments, message):
    with pytest.raises(UserError, match=message):
        shared.call(command, **arguments)


def test_a_later_handler_runs_though_the_shim_leaves_early(user):
    pushed = user.home / "pushed"
    user.turn_on(push={"command": [sys.executable, "-c", f"open({str(pushed)!r}, 'w')"]})
    user.call("ping")
    payload = user.session(user.folder()).payload("Notification", message="Claude needs you")
    connection = transport.Connection(str(user.state), time.monotonic() + 20)
    connection.send(wire.pack_hook({}, {}, json.dumps(payload).encode()))
    connection.close()
    assert eventually(pushed.exists)


def test_the_daemon_waits_for_a_slow_shim_after_an_empty_reply(shared):
    with closing(transport.Connection(str(shared.state), time.monotonic() + 20)) as connection:
        connection.send(wire.pack_hook({}, {}, b'{"hook_event_name": "Unheard"}'))
        assert connection.receive() == wire.HANDLED
        connection.deadline = time.monotonic() + 0.1
        with pytest.raises(TimeoutError):  # rather than a closed connection
            connection.receive()
