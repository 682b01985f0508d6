"""What a hook may print for each event."""

from typing import Any, Literal, NamedTuple

import msgspec

from claude_hooks.daemon.hosts.events import (
    Event,
    PreToolUse,
    StatusLine,
    Stop,
    UserPromptSubmit,
)

MAX_CONTEXT_UNITS = 9_999  # past 10,000 UTF-16 units the model gets only the first 2,000

_TIMELINE_LINES = 5


class Decision(NamedTuple):
    """There is no "allow": it would skip the user's own permission prompt. To deny a
    Stop is to send the model back to work.
    """

    verdict: Literal["ask", "deny"]
    reason: str


def utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def encode_output(
    event: Event,
    context: str,
    notice: str,
    decision: Decision | None,
    new_input: dict[str, Any] | None = None,
    title: str = "",
) -> bytes:
    """Leaves out whatever the event cannot carry, and prints nothing rather than `{}`."""
    if isinstance(event, StatusLine):
        return _status_line(context, notice)
    specific: dict[str, Any] = {}
    if context and event.takes_context:
        specific["additionalContext"] = context
    if decision and isinstance(event, PreToolUse):
        specific["permissionDecision"] = decision.verdict
        specific["permissionDecisionReason"] = decision.reason
    if new_input and isinstance(event, PreToolUse):
        specific["updatedInput"] = new_input
    if title and isinstance(event, UserPromptSubmit):
        specific["sessionTitle"] = title
    output: dict[str, Any] = {}
    if decision and isinstance(event, Stop):
        output |= {"decision": "block", "reason": decision.reason}
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": type(event).__name__, **specific}
    if notice and event.takes_notice:
        output["systemMessage"] = notice
    return msgspec.json.encode(output) if output else b""


def _status_line(segments: str, timeline: str) -> bytes:
    """Stored text must not drive the terminal. A timeline's lines begin with a key and a tab."""
    latest = sorted(timeline.split("\n"))[-_TIMELINE_LINES:]
    lines = [" · ".join(segments.split("\n")), *(line.rpartition("\t")[2] for line in latest)]
    shown = ("".join(filter(str.isprintable, line)) for line in lines if line)
    return "".join(f"{line}\n" for line in shown).encode()
