"""Bringing memories to bear on risky tool calls, and remembering refusals."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class MemoryWarningsConfig(OptInTable, frozen=True):
    risky_patterns: Annotated[
        list[str], Meta(description="Commands to look up, besides the built-in ones.")
    ] = []
    remember_refusals: Annotated[
        bool, Meta(description="Store what you refuse, and what worked instead.")
    ] = True


FEATURE = Feature(
    name="memory_warnings",
    summary="Ask when a memory warns against a risky call, and remember what you refuse.",
    load=parts_in(__name__),
    config=MemoryWarningsConfig,
    group="guards",
    part="guards",
)
