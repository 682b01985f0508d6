"""What a hook has to say, and the JSON in which every host takes it."""

from typing import Any, Literal, NamedTuple

import msgspec

from claude_hooks.daemon.hosts.events import Event, PreToolUse, Stop, UserPromptSubmit

MAX_CONTEXT_UNITS = 9_999  # past 10,000 UTF-16 units the model gets only the first 2,000


class Decision(NamedTuple):
    """There is no "allow": it would skip the user's own permission prompt. To deny a
    Stop is to send the model back to work.
    """

    verdict: Literal["ask", "deny"]
    reason: str


class Answer(NamedTuple):
    context: str = ""
    notice: str = ""  # for the user, not the model
    decision: Decision | None = None
    new_input: dict[str, Any] | None = None
    title: str = ""


def utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def printable(text: str) -> str:
    """With nothing that could drive a terminal. The joiner within an emoji stays."""
    return "".join(one for one in text if one.isprintable() or one == "\u200d")


def encoded(event: Event, answer: Answer, event_name: str = "") -> bytes:
    """Leaves out whatever the event cannot carry, and prints nothing rather than `{}`."""
    specific: dict[str, Any] = {}
    if answer.context and event.takes_context:
        specific["additionalContext"] = answer.context
    if answer.decision and isinstance(event, PreToolUse):
        specific["permissionDecision"] = answer.decision.verdict
        specific["permissionDecisionReason"] = answer.decision.reason
    if answer.new_input and isinstance(event, PreToolUse):
        specific["updatedInput"] = answer.new_input
    if answer.title and isinstance(event, UserPromptSubmit):
        specific["sessionTitle"] = answer.title
    output: dict[str, Any] = {}
    if answer.decision and isinstance(event, Stop):
        output |= {"decision": "block", "reason": answer.decision.reason}
    if specific:
        name = event_name or type(event).__name__
        output["hookSpecificOutput"] = {"hookEventName": name, **specific}
    if answer.notice and event.takes_notice:
        output["systemMessage"] = answer.notice
    return msgspec.json.encode(output) if output else b""
