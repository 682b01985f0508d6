"""The client's end of the connection, and all that is particular to UNIX sockets on this side.

Builtin modules only: this is on the shim's path.
"""

import _socket
import posix
from time import monotonic

from . import wire

_MAX_SOCKET_PATH = 100


def address(state: str) -> str:
    """Depends on nothing but the state folder, since sessions differ in TMPDIR and the like."""
    path = state + "/run/daemon.sock"
    encoded = path.encode("utf-8", "surrogateescape")
    if len(encoded) <= _MAX_SOCKET_PATH:
        return path
    return f"/tmp/claude-hooks-{posix.getuid()}/{wire.hmac_sha256(b'', encoded).hex()[:24]}.sock"


def key_file(state: str) -> str:
    return state + "/key"


def read_key(state: str) -> bytes:
    with open(key_file(state), "rb", buffering=0) as file:
        return file.read(wire.MAX_HANDSHAKE_FRAME)


class Connection:
    """An authenticated connection. Every call raises TimeoutError past `deadline` (monotonic)."""

    def __init__(self, state: str, deadline: float) -> None:
        self.deadline: float | None = deadline
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            self._arm()
            self._socket.connect(address(state))
            nonce = posix.urandom(wire.NONCE_BYTES)
            self._write(wire.frame(wire.MAGIC + nonce))
            answer = self._read_frame(wire.MAX_HANDSHAKE_FRAME)
            # The key is read only now, because the daemon replaces a lost one before it answers.
            nonces = nonce + answer[: wire.NONCE_BYTES]
            self._signer = wire.Signer(read_key(state), nonces, daemon=False)
            self._signer.check_proof(answer[wire.NONCE_BYTES :])
            self._write(wire.frame(self._signer.proof))
        except BaseException:
            self.close()
            raise

    def send(self, body: bytes) -> None:
        self._write(self._signer.seal(body))

    def receive(self) -> bytes:
        return self._signer.open(self._read_frame(wire.MAX_FRAME))

    def close(self) -> None:
        self._socket.close()

    def _arm(self) -> None:
        remaining = None if self.deadline is None else self.deadline - monotonic()
        if remaining is not None and remaining <= 0:
            raise TimeoutError("timed out")
        self._socket.settimeout(remaining)

    def _write(self, data: bytes) -> None:
        self._arm()
        self._socket.sendall(data)

    def _read_frame(self, limit: int) -> bytes:
        return self._read(wire.frame_length(self._read(4), limit))

    def _read(self, count: int) -> bytes:
        parts = []
        while count:
            self._arm()
            part = self._socket.recv(min(count, 1 << 20))
            if not part:
                raise ConnectionResetError("the daemon closed the connection")
            parts.append(part)
            count -= len(part)
        return b"".join(parts)
