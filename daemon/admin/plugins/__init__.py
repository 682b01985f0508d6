"""Keeping another plugin's skills, agents and commands without its hooks."""

from claude_hooks.daemon.core.feature import Feature, Parts


def _load() -> Parts:
    from claude_hooks.daemon.admin.plugins.extract import PARTS

    return PARTS


FEATURE = Feature("plugins", "Take the skills out of another plugin.", _load)
