"""The protocol's frames, with no I/O."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from claude_hooks.providers.errors import RefusedError

Json = dict[str, Any]

_LARGEST = 64 << 20
_LENGTH = re.compile(rb"content-length: *(\d{1,12})\r\n(?:[\w-]+:[^\r\n]*\r\n)*\r\n", re.IGNORECASE)


def encode(message: Json) -> bytes:
    body = msgspec.json.encode({"jsonrpc": "2.0"} | message)
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


class Decoder:
    """Passes over what a server prints between frames, and frames that are no JSON object."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Json]:
        self._pending += chunk
        while header := _LENGTH.search(self._pending):
            start, length = header.end(), int(header[1])
            if length > _LARGEST:
                raise RefusedError("it sent a message of over 64 MiB")
            if len(self._pending) < start + length:
                return
            body = bytes(self._pending[start : start + length])
            del self._pending[: start + length]
            try:
                yield msgspec.json.decode(body.decode(errors="replace"), type=Json)
            except msgspec.MsgspecError:
                continue
        del self._pending[:-1024]
