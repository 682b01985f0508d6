"""What belongs to no one guard: explaining a verdict, and the upkeep of the log."""

from claude_hooks.daemon.core.feature import Feature, Parts


def _load() -> Parts:
    from claude_hooks.daemon.guards.explain.command import PARTS

    return PARTS


FEATURE = Feature("guards", "Explain the guards' verdicts.", _load)
