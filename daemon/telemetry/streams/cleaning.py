"""Making JSON fit to leave the machine: redacted, bounded, and storable anywhere."""

import math
import re
from typing import Any

from claude_hooks.client.common.redact import MASK, learn, redact, redact_within
from claude_hooks.client.common.redact_events import texts_in
from claude_hooks.daemon.hosts.decoding import storable

_MOST_IN_ONE_TEXT = 64_000
_MOST_IN_ALL = 1_000_000  # characters: twice that is still within MongoDB's 16 MB
_DEEPEST = 30
_CUT = "[…]"


class Cleaner:
    """Cleans one value at a time."""

    def __init__(self) -> None:
        self._room = 0

    def clean(self, value: Any) -> Any:
        learn("\n".join(texts_in(value)))  # a secret may stand bare before it is labelled
        self._room = _MOST_IN_ALL
        return self._value(value, "", 0)

    def _value(self, value: Any, label: str, depth: int) -> Any:
        self._room -= 20
        if isinstance(value, str):
            return self._text(value, label)
        if isinstance(value, list | dict) and depth >= _DEEPEST:
            return _CUT
        if isinstance(value, list):
            return [self._value(one, label, depth + 1) for one in value if self._room > 0]
        if isinstance(value, dict):
            binary = ("base64", "data" if value.get("type") == "base64" else "")
            return {
                self._name(name): _CUT if name in binary else self._value(one, name, depth + 1)
                for name, one in value.items()
                if name and (self._room > 0 or not depth)
            }
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        return str(value) if isinstance(value, int) and abs(value) >= 1 << 63 else value

    def _name(self, name: str) -> str:
        name = name if name.isidentifier() and len(name) < 15 else self._text(name[:200], "")
        return re.sub(r"^\$", "＄", name).replace("\0", "")

    def _text(self, text: str, label: str) -> str:
        if label and len(text) < 500:
            labelled = f'"{label}": "{text}"'
            if redact(labelled) != labelled and redact(text) == text:
                text = MASK
        limit = max(min(self._room, _MOST_IN_ONE_TEXT), 200)
        text = redact_within(storable(text), limit)
        self._room -= len(text)
        return text
