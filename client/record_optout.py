"""How a shim records an opt-out, so that the turn is never taken for one that was lost."""

import json
from typing import Any

from .common import session_facts
from .common.paths import State


def parse_event(payload: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(payload.decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def note_disabled(folder: str, payload: bytes) -> bytes:
    """For CLAUDE_HOOKS_DISABLED, which holds for the whole session. Returns the hook's output."""
    state, fields = State(folder), parse_event(payload)
    whole_session = note_opt_out(state, "SessionStart", fields)
    return note_opt_out(state, str(fields.get("hook_event_name")), fields) or whole_session


def note_opt_out(state: State, event: str, fields: dict[str, Any]) -> bytes:
    """Returns the hook's output."""
    if event not in session_facts.OPT_OUT_EVENTS or not fields.get("session_id"):
        return b""
    turn = fields.get("prompt_id") or fields.get("turn_id") or ""  # the second is Codex's
    prompt_id = "" if event == "SessionStart" else str(turn)
    try:
        session_facts.note(session_facts.opt_out_file(state, str(fields["session_id"]), prompt_id))
    except OSError as error:
        notice = f"{session_facts.UNNOTED_OPT_OUT} in {state} ({error.strerror})."
        return json.dumps({"systemMessage": notice}).encode()
    return b""
