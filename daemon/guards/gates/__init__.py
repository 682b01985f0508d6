"""The user's own rules for tool calls, in gates.json."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class GatesConfig(OptInTable, frozen=True):
    file: Annotated[str, Meta(min_length=1, description="The rules.")] = "~/.claude/gates.json"
    corrections_needed: Annotated[
        int, Meta(ge=0, description="Repeats that make a correction a gate; 0 learns none.")
    ] = 3


FEATURE = Feature(
    name="gates",
    summary="Block or warn of tool calls by the rules in gates.json.",
    load=parts_in(__name__),
    config=GatesConfig,
    group="guards",
    part="guards",
)
