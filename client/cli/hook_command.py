"""`claude-hook [EVENT]`: the shim as a command, with the payload on stdin."""

import sys

from claude_hooks.client import hook
from claude_hooks.client.common.paths import State

_SECONDS = "2"


def main() -> None:
    words = sys.argv[1:]
    from_plugin = words[:1] == ["--plugin"]
    event = "".join(words[from_plugin:][:1])
    if event in ("-h", "--help"):
        print("usage: claude-hook [EVENT] < payload.json\n\nSend one hook event to the daemon.")
        return
    from claude_hooks.client.common.optout import PARTS

    # With no registration to say which events are wanted, all but a plugin's tool events are kept.
    passing = from_plugin and ("Tool" in event or event == "SubagentStart")
    on_failure = "pass" if passing else "spool:" + ",".join(PARTS)
    if event == "PreToolUse":
        on_failure = "guard:Bash|PowerShell|Monitor"
    hook.run(str(State()), event, _SECONDS, on_failure)
