"""The dialogue that sets up back ends and models."""

from ...core.feature import Feature, Parts


def _load() -> Parts:
    from ...core.commands import Command
    from .command import setup

    return Parts(commands=[Command("setup", setup, offline=True)], dialogue="setup")


FEATURE = Feature("setup", "The dialogue that sets up back ends and models.", _load)
