"""Where the tokens go, from transcripts and the proxy's log."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, parts_in

_RESET = r"(?i)^\s*((mon|tue|wed|thu|fri|sat|sun)[a-z]*\s+([01]?\d|2[0-3]):(00|15|30|45))?\s*$"


class UsageConfig(FeatureTable, frozen=True):
    weekly_reset: Annotated[
        str,
        Meta(pattern=_RESET, description="A local quarter hour, as `Fri 10:15`; else the API's."),
    ] = ""
    weekly_limit: Annotated[
        int, Meta(ge=0, description="In weighted tokens. Else worked out from the API's figure.")
    ] = 0
    transcript_folders: Annotated[
        list[str], Meta(description="To read besides Claude Code's projects folder.")
    ] = []


FEATURE = Feature(
    name="usage",
    summary="Count tokens and requests, and keep the figures after transcripts are deleted.",
    load=parts_in(__name__),
    config=UsageConfig,
    verbs=("health",),
)
