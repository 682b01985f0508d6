"""The bytes between a client and the daemon. No I/O; builtin modules only.

Every frame is a 4-byte big-endian length and that many bytes. A connection opens with:

    client  MAGIC, client nonce
    daemon  daemon nonce, HMAC(key, "daemon" + both nonces)
    client  HMAC(key, "client" + both nonces)

Each later frame is HMAC(connection key, sender + frame number + body) and then the body, whose
first byte is its kind. The handshake and the hook frames never change, so that any shim can talk
to any daemon.
"""

import sys
from _operator import _compare_digest as same_bytes

try:  # hashlib loads OpenSSL, which would add a quarter to the shim's run
    if sys.version_info >= (3, 12):
        from _sha2 import sha256
    else:
        from _sha256 import sha256
except ImportError:
    from hashlib import sha256

MAGIC = b"CHK1"
NONCE_BYTES = 16
MAC_BYTES = 32
MAX_HANDSHAKE_FRAME = 4096
MAX_PAYLOAD = 32 * 1024 * 1024
MAX_FRAME = MAX_PAYLOAD + 4 * 1024 * 1024  # room for the session's environment
LARGE = 512 * 1024

HOOK = b"H"  # shim: fields, environment and payload
HANDLED = b"R"  # daemon: print the rest
UNSAVED = b"S"  # daemon: print the rest, and spool the event
DELIVERED = b"A"  # shim: the reply was printed
MESSAGE = b"M"  # either side of a command: JSON
CHUNK = b"C"  # command client: the next part of an uploaded file, empty at its end

_INNER_PAD = int.from_bytes(b"\x36" * 64)
_OUTER_PAD = int.from_bytes(b"\x5c" * 64)


class ProtocolError(ConnectionError):
    """The peer broke the protocol or does not hold the key."""


def hmac_sha256(key: bytes, *parts: bytes) -> bytes:
    block = int.from_bytes((sha256(key).digest() if len(key) > 64 else key).ljust(64, b"\0"))
    start = sha256
    if sum(map(len, parts)) > LARGE:  # now OpenSSL's speed repays its loading
        import hashlib

        start = hashlib.sha256
    inner = start((block ^ _INNER_PAD).to_bytes(64))
    for part in parts:
        inner.update(part)
    digest: bytes = sha256((block ^ _OUTER_PAD).to_bytes(64) + inner.digest()).digest()
    return digest


def frame(content: bytes) -> bytes:
    return len(content).to_bytes(4, "big") + content


def frame_length(prefix: bytes, limit: int) -> int:
    length = int.from_bytes(prefix, "big")
    if length > limit:
        raise ProtocolError(f"a frame of {length} bytes is over the limit of {limit}")
    return length


class Signer:
    """One end of one connection: proves itself, signs what it sends, checks what it receives."""

    def __init__(self, key: bytes, nonces: bytes, *, daemon: bool) -> None:
        self._side, self._peer = (b"daemon", b"client") if daemon else (b"client", b"daemon")
        self.proof = hmac_sha256(key, self._side, nonces)
        self._peer_proof = hmac_sha256(key, self._peer, nonces)
        self._key = hmac_sha256(key, b"frames", nonces)
        self._sent = self._received = 0

    def check_proof(self, proof: bytes) -> None:
        if not same_bytes(proof, self._peer_proof):
            raise ProtocolError(f"the {self._peer.decode()} does not hold the key")

    def seal(self, body: bytes) -> bytes:
        mac = hmac_sha256(self._key, self._side, self._sent.to_bytes(8, "big"), body)
        self._sent += 1
        return frame(mac + body)

    def open(self, content: bytes) -> bytes:
        body = content[MAC_BYTES:]
        mac = hmac_sha256(self._key, self._peer, self._received.to_bytes(8, "big"), body)
        if not same_bytes(mac, content[:MAC_BYTES]):
            raise ProtocolError("a frame's signature is wrong")
        self._received += 1
        return body


def pack_hook(fields: dict[bytes, bytes], env: dict[bytes, bytes], payload: bytes) -> bytes:
    tables = [b"\0".join([b"=".join(pair) for pair in table.items()]) for table in (fields, env)]
    return b"".join([HOOK, frame(tables[0]), frame(tables[1]), payload])


def unpack_hook(body: bytes) -> tuple[dict[str, str], dict[str, str], bytes]:
    tables = []
    start = 1
    for _ in range(2):
        end = start + 4 + frame_length(body[start : start + 4], len(body) - start - 4)
        pairs = body[start + 4 : end].decode("utf-8", "surrogateescape").split("\0")
        tables.append({name: value for name, _, value in (p.partition("=") for p in pairs if p)})
        start = end
    return tables[0], tables[1], body[start:]
