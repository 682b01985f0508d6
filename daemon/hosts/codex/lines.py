"""The lines of a rollout, as far as we read them."""

from typing import Any

import msgspec
from msgspec import Struct

from claude_hooks.daemon.hosts.decoding import decode

_OF_PEOPLE = ("cli", "vscode")
_OF_SCRIPTS = ("exec", "automation", "scheduled", "sdk", "mcp")


class Line(Struct):
    type: str = ""
    timestamp: str = ""
    payload: dict[str, Any] = {}

    @property
    def kind(self) -> str:
        return str(self.payload.get("type")) if self.type in ("event_msg", "response_item") else ""


class Heading(Struct, frozen=True):
    """The first line. An empty one stands for a session that has no rollout."""

    id: str = ""
    session_id: str | None = None  # that of the user's session, also in a subagent's
    cwd: str = ""
    source: Any = None
    history_mode: str | None = None
    git: dict[str, Any] | None = None

    @property
    def is_of_subagent(self) -> bool:
        return isinstance(self.source, dict) and "subagent" in self.source

    @property
    def has_items(self) -> bool:
        """An earlier release wrote only the model's calls and their results."""
        return self.history_mode == "paginated"

    def is_attended(self, started: dict[str, Any]) -> bool:
        """In the turn that this payload began. `codex exec` can resume a person's session."""
        attribution = started.get("turn_attribution")
        trigger = attribution.get("turn_trigger") if isinstance(attribution, dict) else None
        if trigger == "user":
            return True
        return self.source in _OF_PEOPLE and not str(trigger).startswith(_OF_SCRIPTS)


def heading_in(line: bytes) -> Heading:
    """Raises ValueError."""
    parsed = decode(line, Line)
    try:
        return (
            msgspec.convert(parsed.payload, Heading) if parsed.type == "session_meta" else Heading()
        )
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
