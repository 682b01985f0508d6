"""Checking and redacting what people and programs hand in as a memory."""

from typing import Any

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import MASK, redact
from claude_hooks.providers.memory.records import MAX_TEXT_BYTES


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


def accepted_tags(given: list[str]) -> list[str]:
    tags = (redact(part.strip()) for tag in given for part in tag.split(","))
    return list(dict.fromkeys(filter(None, tags)))


def redacted(value: Any, name: str = "") -> Any:
    """Any JSON value. One under a secret's label, as in {"password": ...}, is judged with it."""
    if isinstance(value, dict):
        return {
            redact(key): redacted(item, key if _is_secret("a1b2c3d4", key) else name)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redacted(item, name) for item in value]
    if name and type(value) in (str, int) and _is_secret(str(value), name):
        return MASK
    return redact(value) if isinstance(value, str) else value


def _is_secret(value: str, name: str) -> bool:
    opening = " ".join(value[:200].replace('"', "").replace("\\", "").split())
    probe = f'"{name}": "{opening}"'
    return bool(opening) and redact(probe) != probe
