"""The dialogue that sets up back ends and models."""

from claude_hooks.daemon.core.feature import Feature, Parts


def _load() -> Parts:
    from claude_hooks.daemon.admin.setup.command import setup
    from claude_hooks.daemon.core.commands import Command

    return Parts(commands=[Command("setup", setup, offline=True)], dialogue="setup")


FEATURE = Feature("setup", "The dialogue that sets up back ends and models.", _load)
