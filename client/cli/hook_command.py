"""`claude-hook [EVENT]`: the shim as a command, with the payload on stdin."""

import sys

from .. import hook
from ..paths import State

_SECONDS = "2"


def main() -> None:
    event = sys.argv[1] if len(sys.argv) > 1 else ""
    if event in ("-h", "--help"):
        print("usage: claude-hook [EVENT] < payload.json\n\nSend one hook event to the daemon.")
        return
    from ..optout import PARTS

    # With no registration to say which events are wanted, all are spooled.
    hook.run(str(State()), event, _SECONDS, "spool:" + ",".join(PARTS))
