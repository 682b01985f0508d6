"""What the Caliber hook adds to the daemon."""

from claude_hooks.daemon.core.feature import CommandsIn, Parts

PARTS = Parts(
    commands=CommandsIn(f"{__package__}.commands"),
    command_groups={"caliber-hook": "Have Caliber refresh agent files at each commit."},
)
