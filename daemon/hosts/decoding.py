"""Reading JSON as Claude Code and people really write it."""

import json
import re
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_UNSTORABLE = re.compile("[\ud800-\udfff]")


def decode(data: bytes, kind: type[T]) -> T:
    """Tolerates a byte order mark, invalid UTF-8, halved emoji and nulls. Raises ValueError."""
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        pass
    try:
        value = _scrubbed(json.loads(data.decode("utf-8-sig", "replace"), strict=False))
        if isinstance(value, dict):
            value = {name: field for name, field in value.items() if field is not None}
        return msgspec.convert(value, kind)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ValueError(str(error)) from None


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def _scrubbed(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    if isinstance(value, dict):
        return {storable(name): _scrubbed(item) for name, item in value.items()}
    return value
