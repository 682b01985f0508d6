"""Denying commands that would kill or wait for their own shell, or wait for ever."""

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, Parts


class ProcessGuardConfig(FeatureTable, frozen=True):
    pass


def _load() -> Parts:
    from claude_hooks.daemon.guards.process_guard.guard import PARTS

    return PARTS


FEATURE = Feature(
    name="process_guard",
    summary="Deny commands that would kill their own shell, or wait for ever.",
    load=_load,
    config=ProcessGuardConfig,
    group="core",
    part="guards",
)
