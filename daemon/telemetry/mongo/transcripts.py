"""Cutting a turn of a transcript into documents that fit."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from claude_hooks.daemon.hosts.decoding import decode
from claude_hooks.daemon.telemetry.streams.cleaning import Cleaner

_PIECE_BYTES = 2 << 20  # one more line may add 4 MB, and BSON is larger than JSON
_OF_THE_TURN = ("user", "assistant", "attachment", "system", "unreadable")


class TranscriptSpan(msgspec.Struct):
    """Part of a stored format. Only turns that a hook saw end are read: see the opt-out."""

    path: str
    offset: int = 0  # they begin here or later
    prompt_ids: list[str] | None = None  # None for the whole of a subagent's transcript


def pieces(span: TranscriptSpan) -> Iterator[tuple[int, list[Any]]]:
    """Each with the offset of its first line, which stays the same when it is read again."""
    cleaner, start, size = Cleaner(), 0, 0
    messages: list[Any] = []
    for offset, record in _records(span):
        start = start if messages else offset
        messages.append(cleaner.clean(record))
        size += len(msgspec.json.encode(messages[-1]))
        if size >= _PIECE_BYTES:
            yield start, messages
            messages, size = [], 0
    if messages:
        yield start, messages


def _records(span: TranscriptSpan) -> Iterator[tuple[int, dict[str, Any]]]:
    if not os.path.isfile(span.path):  # as under --no-session-persistence
        return
    is_inside, end = span.prompt_ids is None, span.offset
    with suppress(OSError), open(span.path, "rb") as file:
        file.seek(end)
        for line in file:
            offset, end = end, end + len(line)
            try:
                record = decode(line, dict[str, Any])
            except ValueError:
                record = {"type": "unreadable", "bytes": len(line)}
            if span.prompt_ids is not None and (prompt := record.get("promptId")):
                if is_inside and prompt not in span.prompt_ids:
                    return
                is_inside = prompt in span.prompt_ids
            # These may tell of other turns.
            aside = record.get("isCompactSummary") or record.get("type") not in _OF_THE_TURN
            if is_inside and not aside:
                yield offset, record
