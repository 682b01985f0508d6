"""Asking before a command that destroys something."""

from typing import Annotated

from msgspec import Meta, Struct

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, Parts


class ExtraPattern(Struct, frozen=True, forbid_unknown_fields=True):
    pattern: str
    name: str = "extra"
    reason: str = "it is in safety_scan.extra_patterns"


class SafetyScanConfig(OptInTable, frozen=True):
    disabled_rules: Annotated[
        list[str], Meta(description="Rules to switch off, such as sudo or git.*.")
    ] = []
    extra_patterns: Annotated[
        list[ExtraPattern], Meta(description="Your own, each {pattern, name, reason}.")
    ] = []


def _load() -> Parts:
    from claude_hooks.daemon.guards.safety_scan.guard import PARTS

    return PARTS


FEATURE = Feature(
    name="safety_scan",
    summary="Ask before commands that delete work, history, data or infrastructure.",
    load=_load,
    config=SafetyScanConfig,
    group="guards",
    part="guards",
    offer="Have Claude ask before destructive commands, such as rm -rf ~ or git push -f?",
)
