"""Reading a copy of a reply, once it has passed. No I/O."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from claude_hooks.daemon.proxy.request_facts import label
from claude_hooks.daemon.usage.records import ProxyRecord

Json = dict[str, Any]

_THINKING = ("thinking", "redacted_thinking")


def decompressed(data: bytes, encodings: str) -> bytes:
    """As much as there is of a stream that was cut short. Raises ValueError."""
    try:
        for name in reversed(encodings.lower().replace(",", " ").split()):
            if name in ("gzip", "x-gzip", "deflate"):
                is_bare = name == "deflate" and int.from_bytes(data[:2]) % 31
                data = zlib.decompressobj(-15 if is_bare else 47).decompress(data)
            elif name in ("br", "zstd"):
                data = _decompressed_by_extra(data, name)
            elif name != "identity":
                raise ValueError(f"unknown encoding {name[:20]}")
    except zlib.error:
        raise ValueError("its compression is broken") from None
    return data


def _decompressed_by_extra(data: bytes, name: str) -> bytes:
    """Requests pass without these packages, which are installed with the proxy."""
    try:
        import brotli
        import zstandard
    except ImportError as error:
        raise ValueError(f"{error.name} is missing; run `claude-hooks proxy setup`") from None
    try:
        if name == "br":
            return bytes(brotli.Decompressor().process(data))
        return zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress(data)
    except (brotli.error, zstandard.ZstdError):
        raise ValueError("its compression is broken") from None


def events_in(stream: bytes) -> Iterator[Json]:
    for event in re.sub(rb"\r\n?", b"\n", stream).split(b"\n\n"):
        data = b"\n".join(line[5:] for line in event.split(b"\n") if line.startswith(b"data:"))
        with suppress(msgspec.MsgspecError):
            yield msgspec.json.decode(data.decode(errors="replace"), type=Json)


class Tap:
    def __init__(self, record: ProxyRecord) -> None:
        self._record = record
        self._texts: list[str] = []
        self._events, self._blocks = Counter[str](), Counter[str]()
        self._deltas, self._tools = Counter[str](), Counter[str]()

    def read(self, body: bytes, is_stream: bool) -> str:
        """Fills in the record. Returns the reply's text, whole, however it was cut into events."""
        for event in events_in(body if is_stream else b"data:" + re.sub(rb"[\r\n]", b"", body)):
            with suppress(LookupError, TypeError, AttributeError):  # a shape that is new to us
                self._events.update(filter(None, [label(event.get("type"))] if is_stream else []))
                self._take(event)
        record = self._record
        record.sse_event_counts, record.delta_types = self._events or None, self._deltas or None
        record.content_block_types = self._blocks or None
        record.tool_use_counts = self._tools or None
        return "".join(self._texts)

    def _take(self, event: Json) -> None:
        record, kind = self._record, event["type"]
        if kind in ("message_start", "message"):
            message = event.get("message", event)
            record.id = label(message.get("id")) or record.id
            record.model_delivered = label(message.get("model"))
            record.synthetic = record.model_delivered == "<synthetic>"
            self._finish(message, message.get("usage"))
            for block in message.get("content") or ():
                self._open(block)
        elif kind == "content_block_start":
            self._open(event["content_block"])
        elif kind == "content_block_delta":
            self._extend(event["delta"])
        elif kind == "message_delta":
            self._finish(event.get("delta") or {}, event.get("usage"))
        elif kind == "error":  # its message may quote the request
            record.error = label(event["error"].get("type")) or "error"

    def _open(self, block: Json) -> None:
        kind = label(block["type"]) or "unknown"
        self._blocks[kind] += 1
        if kind.endswith("tool_use"):
            self._tools[label(block["name"]) or "unknown"] += 1
        elif kind == "text":
            self._texts.append("\n" + block.get("text", ""))
        elif kind in _THINKING:
            self._record.thinking_signature_bytes += len(block.get("signature") or "")
            self._record.thinking_redacted_delta_count += kind == "redacted_thinking"

    def _extend(self, delta: Json) -> None:
        record, kind = self._record, label(delta["type"]) or "unknown"
        self._deltas[kind] += 1
        if kind == "text_delta":
            self._texts.append(str(delta["text"]))
        elif kind == "thinking_delta":
            record.thinking_delta_count += 1
            record.thinking_visible_delta_count += bool(delta.get("thinking"))
        elif kind == "signature_delta":
            record.thinking_signature_bytes += len(delta["signature"])

    def _finish(self, said: Json, usage: Json | None) -> None:
        """Counts in a later event are totals, and replace earlier ones."""
        record, usage = self._record, usage or {}
        record.stop_reason = label(said.get("stop_reason")) or record.stop_reason
        record.service_tier = label(usage.get("service_tier")) or record.service_tier
        nested = (usage.get("cache_creation") or {}) | (usage.get("output_tokens_details") or {})
        counts = {name: n for name, n in (nested | usage).items() if type(n) is int and label(name)}
        record.usage = (record.usage or {}) | counts or None
        record.thinking_output_tokens = (record.usage or {}).get("thinking_tokens", 0)
