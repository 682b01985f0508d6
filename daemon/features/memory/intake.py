"""Checking and redacting what people and programs hand in as a memory."""

from typing import Any

from ....client.errors import UserError
from ....client.redact import MASK, redact
from ....providers.memory.records import MAX_TEXT_BYTES


def accepted_text(text: str) -> str:
    if len(text.encode()) <= MAX_TEXT_BYTES:
        text = redact(text)
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise UserError("the text is over the limit of 64 KiB for one memory; split it")
    if not text.replace(MASK, "").strip():
        raise UserError(
            "the text is all secret or private" if text.strip() else "the text is empty"
        )
    return text.replace("\0", "")


def redacted(value: Any, name: str = "") -> Any:
    """Any JSON value. A string is judged with its key, as in {"password": "..."}."""
    if isinstance(value, dict):
        return {key: redacted(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [redacted(item, name) for item in value]
    if not isinstance(value, str):
        return value
    probe = f'"{name}": "a1b2c3d4"'
    return MASK if value and name and redact(probe) != probe else redact(value)
