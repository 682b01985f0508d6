"""The client's end of the connection: a UNIX socket, or on Windows a named pipe.

Builtin modules only: this is on the shim's path.
"""

import sys
from time import monotonic

from . import wire

if sys.platform == "win32":
    from nt import urandom

    from .pipe import PipeStream, address

    def view(*folders: bytes) -> bytes:
        return b""

else:
    import _socket
    from posix import getuid, readlink, stat, urandom

    _MAX_SOCKET_PATH = 100

    def address(state: str) -> str:
        """Depends on nothing but the state folder, since sessions differ in TMPDIR and the like."""
        path = state + "/run/daemon.sock"
        encoded = path.encode("utf-8", "surrogateescape")
        if len(encoded) <= _MAX_SOCKET_PATH:
            return path
        return f"/tmp/claude-hooks-{getuid()}/{wire.hmac_sha256(b'', encoded).hex()[:24]}.sock"

    def view(*folders: bytes) -> bytes:
        """Which file system this process sees, and on a line each, the inodes of these folders.

        A container that shares the state folder reaches the daemon, but has files of its own.
        """
        try:
            lines = [b"%s %d" % (readlink(b"/proc/self/ns/mnt"), stat(b"/").st_ino)]
        except OSError:
            lines = [sys.platform.encode()]
        for folder in folders:
            try:
                lines.append(b"%d %s" % (stat(folder).st_ino, folder))
            except (OSError, ValueError):
                continue
        return b"\n".join(lines)

    class PipeStream:
        def __init__(self, state: str, seconds: float) -> None:
            self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
            try:
                self._socket.settimeout(seconds)
                self._socket.connect(address(state))
            except BaseException:
                self.close()
                raise

        def write(self, data: bytes, seconds: float | None) -> None:
            self._socket.settimeout(seconds)
            self._socket.sendall(data)

        def read(self, most: int, seconds: float | None) -> bytes:
            self._socket.settimeout(seconds)
            return self._socket.recv(most)

        def close(self) -> None:
            self._socket.close()


def key_file(state: str) -> str:
    return state + "/key"


def read_key(state: str) -> bytes:
    with open(key_file(state), "rb", buffering=0) as file:
        return file.read(wire.MAX_HANDSHAKE_FRAME)


class Connection:
    """An authenticated connection. Every call raises TimeoutError past `deadline` (monotonic)."""

    def __init__(self, state: str, deadline: float) -> None:
        self.deadline: float | None = deadline
        self._unsent = b""
        self._stream = PipeStream(state, self._left() or 0)
        try:
            nonce = urandom(wire.NONCE_BYTES)
            self._write(wire.frame(wire.MAGIC + nonce))
            answer = self._read_frame(wire.MAX_HANDSHAKE_FRAME)
            # The key is read only now, because the daemon replaces a lost one before it answers.
            nonces = nonce + answer[: wire.NONCE_BYTES]
            self._signer = wire.Signer(read_key(state), nonces, daemon=False)
            self._signer.check_proof(answer[wire.NONCE_BYTES :])
            self._unsent = wire.frame(self._signer.proof)  # one write wakes the daemon once
        except BaseException:
            self.close()
            raise

    def send(self, body: bytes) -> None:
        self._write(self._signer.seal(body))

    def receive(self) -> bytes:
        return self._signer.open(self._read_frame(wire.MAX_FRAME))

    def close(self) -> None:
        self._stream.close()

    def _left(self) -> float | None:
        remaining = None if self.deadline is None else self.deadline - monotonic()
        if remaining is not None and remaining <= 0:
            raise TimeoutError("timed out")
        return remaining

    def _write(self, data: bytes) -> None:
        data, self._unsent = self._unsent + data, b""
        self._stream.write(data, self._left())

    def _read_frame(self, limit: int) -> bytes:
        return self._read(wire.frame_length(self._read(4), limit))

    def _read(self, count: int) -> bytes:
        parts = []
        while count:
            part = self._stream.read(min(count, 1 << 20), self._left())
            if not part:
                raise ConnectionResetError("the daemon closed the connection")
            parts.append(part)
            count -= len(part)
        return b"".join(parts)
