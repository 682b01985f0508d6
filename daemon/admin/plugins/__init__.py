"""Keeping another plugin's skills, agents and commands without its hooks."""

from claude_hooks.daemon.core.feature import CommandsIn, Feature, Parts


def _load() -> Parts:
    return Parts(
        commands=CommandsIn(f"{__name__}.extract"),
        command_groups={"plugin": "Keep another plugin's skills without its hooks."},
    )


FEATURE = Feature("plugins", "Take the skills out of another plugin.", _load)
