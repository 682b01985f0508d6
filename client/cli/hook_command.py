"""`claude-hook [EVENT]`: the shim as a command, with the payload on stdin."""

import os
import sys

from .. import hook
from ..paths import State

_SECONDS = "2"


def main() -> None:
    words = sys.argv[1:]
    from_plugin = words[:1] == ["--plugin"]
    event = "".join(words[from_plugin:][:1])
    if event in ("-h", "--help"):
        print("usage: claude-hook [EVENT] < payload.json\n\nSend one hook event to the daemon.")
        return
    from ..optout import PARTS

    if from_plugin and _is_in_settings(event):
        sys.stdin.buffer.read()
        return
    # With no registration to say which events are wanted, all but a plugin's tool events are kept.
    passing = from_plugin and ("Tool" in event or event.startswith("Subagent"))
    hook.run(str(State()), event, _SECONDS, "pass" if passing else "spool:" + ",".join(PARTS))


def _is_in_settings(event: str) -> bool:
    """Claude Code would run both, and the entry there is the quicker."""
    from ..errors import UserError
    from ..paths import settings_file
    from ..setup import entries, settings

    try:
        registered = dict(entries.registered(settings.load(settings_file())))
    except (UserError, OSError):
        return False
    return event in registered and os.access(registered[event][0], os.X_OK)
