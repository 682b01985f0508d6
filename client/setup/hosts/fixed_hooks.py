"""The hooks that another host gets, whichever features are on.

Codex asks the user to trust a hook again after any change to it, and OpenCode reads a plugin only
when it starts. So turning a feature on or off leaves these as they are.
"""

from collections.abc import Mapping, Sequence

from claude_hooks.client.setup.entries import Registration

_SHIM_SECONDS, _TIMEOUT_SECONDS = 2.0, 5
_NOT_SAVED = ("PostToolUse", "PostToolUseFailure", "SubagentStart")


def registrations(
    matchers: Mapping[str, str], guarded: str, times: Sequence[Registration]
) -> list[Registration]:
    """`matchers` are by event. An event that is not among `times` gets the usual time."""
    known = {one.event: one for one in times}
    found = []
    for event, matcher in matchers.items():
        on_failure = "pass" if event in _NOT_SAVED else "spool:memory"
        on_failure = f"guard:{guarded}" if event == "PreToolUse" else on_failure
        seconds, timeout = _SHIM_SECONDS, _TIMEOUT_SECONDS
        if event in known:
            seconds, timeout = known[event].shim_seconds, known[event].timeout_seconds
        found.append(Registration(event, matcher, seconds, timeout, on_failure))
    return found
