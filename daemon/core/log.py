"""The rotating log. Lines are redacted and written on a thread of their own."""

import logging
import queue
import time
from logging.handlers import QueueHandler, QueueListener, RotatingFileHandler
from pathlib import Path

from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.config import Logging

log = logging.getLogger("claude_hooks")

_DELAY_SECONDS = 0.01


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Indented, so that text from outside cannot pass for a line of ours.
        return redact_within(super().format(record), 16_000).replace("\n", "\n    ")


class _Unhurried(QueueListener):
    """Writes a moment late, so as not to compete with the hook that logged the line."""

    def dequeue(self, block: bool) -> logging.LogRecord:
        record = super().dequeue(block)
        if record:
            time.sleep(min(max(record.created + _DELAY_SECONDS - time.time(), 0), _DELAY_SECONDS))
        return record


class LogFile:
    def __init__(self, path: Path) -> None:
        logging.raiseExceptions = False
        self._file = RotatingFileHandler(path, encoding="utf-8", errors="replace", delay=True)
        self._file.setFormatter(_Redacting("%(asctime)s %(levelname)s %(message)s"))
        records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
        logging.getLogger().addHandler(QueueHandler(records))
        self._listener = _Unhurried(records, self._file)
        self._listener.start()

    def configure(self, settings: Logging) -> None:
        log.setLevel(settings.level.upper())
        self._file.maxBytes = settings.max_bytes
        self._file.backupCount = settings.backup_count

    def close(self) -> None:
        self._listener.stop()
        self._file.close()
