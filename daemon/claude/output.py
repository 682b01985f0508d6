"""What a hook may print for each event."""

from typing import Any, Literal, NamedTuple

import msgspec

from .events import Event, PreToolUse

MAX_CONTEXT_UNITS = 9_999  # past 10,000 UTF-16 units the model gets only the first 2,000


class Decision(NamedTuple):
    """There is no "allow": it would skip the user's own permission prompt."""

    verdict: Literal["ask", "deny"]
    reason: str


def utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def encode_output(event: Event, context: str, notice: str, decision: Decision | None) -> bytes:
    """Leaves out whatever the event cannot carry, and prints nothing rather than `{}`."""
    specific: dict[str, Any] = {}
    if context and event.takes_context:
        specific["additionalContext"] = context
    if decision and isinstance(event, PreToolUse):
        specific["permissionDecision"] = decision.verdict
        specific["permissionDecisionReason"] = decision.reason
    output: dict[str, Any] = {}
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": type(event).__name__, **specific}
    if notice and event.takes_notice:
        output["systemMessage"] = notice
    return msgspec.json.encode(output) if output else b""
