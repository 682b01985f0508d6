"""What memory, rules and guards did in a period, and what that cost."""

from claude_hooks.daemon.core.feature import CommandsIn, Feature, Parts

_PARTS = Parts(
    everyday={"report": "Show what memory and the guards did, and what it cost."},
    commands=CommandsIn(f"{__name__}.command"),
)

FEATURE = Feature("report", "Sum up what was given, stored and stopped.", lambda: _PARTS)
