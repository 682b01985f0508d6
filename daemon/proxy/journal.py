"""Writing the daily log, on a thread, so that no fault of its own can touch a request."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import BoundedSemaphore

import msgspec

from claude_hooks.client.common.paths import State
from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.proxy import request_facts, tap
from claude_hooks.daemon.proxy.phrases import Phrases
from claude_hooks.daemon.usage import limits
from claude_hooks.daemon.usage.config import ProxyConfig, ProxyFiles
from claude_hooks.daemon.usage.records import ProxyRecord

_MOST_WAITING = 1000
_MOST_BYTES_A_DAY = 512 << 20


class Exchange(msgspec.Struct):
    """What is kept of a request until it has been logged. Headers have lower-case names."""

    record: ProxyRecord
    config: ProxyConfig
    request_headers: dict[str, str]
    request_body: bytes = b""
    reply_headers: dict[str, str] = {}
    reply_chunks: list[bytes] = []


class Journal:
    def __init__(self, state: State) -> None:
        self.dropped = 0
        self.fault = ""
        self.phrases = Phrases()
        self._state, self._files = state, ProxyFiles(state)
        self._thread = ThreadPoolExecutor(1)
        self._room = BoundedSemaphore(_MOST_WAITING)

    def add(self, exchange: Exchange) -> None:
        if self._room.acquire(blocking=False):
            self._thread.submit(self._write, exchange)
        else:
            self.dropped, self.fault = self.dropped + 1, "the log cannot keep up"

    def close(self) -> None:
        self._thread.shutdown()

    def _write(self, exchange: Exchange) -> None:
        try:
            record, config = self._completed(exchange), exchange.config
            if record.rate_limit:
                limits.store(self._state, record.rate_limit, record.ts)
            if config.log_requests:
                self._append(record, config.log_retention_days)
            self.fault = ""
        except Exception as error:  # a boundary: `doctor` and the next session report it
            self.dropped, self.fault = self.dropped + 1, f"{type(error).__name__}: {error}"
        finally:
            self._room.release()

    def _completed(self, exchange: Exchange) -> ProxyRecord:
        record, config, headers = exchange.record, exchange.config, exchange.reply_headers
        record.path = redact_within(record.path, 200)
        record.query = "&".join(_without_values(record.query or "")) or None
        record.request_id = request_facts.label(headers.get("request-id"))
        record.id = record.request_id or record.id
        request_facts.describe(
            record, request_facts.RequestFacts.read(exchange.request_body), exchange.request_headers
        )
        if config.record_rate_limit_headers:
            wanted = ("anthropic-ratelimit-", "retry-after")
            record.rate_limit = {
                k: v[:80] for k, v in headers.items() if k.startswith(wanted)
            } or None
        try:
            body = tap.decompressed(
                b"".join(exchange.reply_chunks), headers.get("content-encoding", "")
            )
        except ValueError as error:
            body, record.detail = b"", f"the reply was not read: {error}"
        text = tap.Tap(record).read(body, "event-stream" in headers.get("content-type", ""))
        if config.scan_stop_phrases and record.model_delivered:
            self.phrases.refresh(self._files.phrases(config))
            record.stop_phrase_counts = self.phrases.count(text) if self.phrases.has_any else None
        return record

    def _append(self, record: ProxyRecord, days: int) -> None:
        path = self._files.folder / f"{record.ts[:10]}.jsonl"
        if not path.exists():
            self._files.folder.mkdir(mode=0o700, exist_ok=True)
            oldest = f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%d}"
            for old in (one for one in self._files.logs() if one.stem < oldest):
                old.unlink(missing_ok=True)
        with path.open("a+b", buffering=0) as file:
            if (size := file.tell()) > _MOST_BYTES_A_DAY:
                raise OSError("today's log is full")
            file.seek(max(size - 1, 0))
            is_torn = file.read(1) not in (b"", b"\n")  # by a crash or a full disk
            file.write((b"\n" if is_torn else b"") + msgspec.json.encode(record) + b"\n")


def _without_values(query: str) -> list[str]:
    """Any but a plain yes or no could be a key."""
    pairs = (one.partition("=") for one in query.split("&")[:20] if "=" in one)
    return [
        f"{name[:40]}={value if value in ('true', 'false') else '…'}" for name, _, value in pairs
    ]
