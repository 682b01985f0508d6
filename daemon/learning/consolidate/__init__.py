"""Merge, compress, prune and expire memories."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, Skill, parts_in
from claude_hooks.daemon.memory.config import MemoryConfig


class ConsolidateConfig(FeatureTable, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the feature runs.")] = True
    every_sessions: Annotated[
        int, Meta(ge=0, description="Run by itself after this many of a project's; 0 for never.")
    ] = 0
    merge_cosine: Annotated[float, Meta(ge=0.5, le=1, description="From which two may merge.")] = (
        0.8
    )
    compress_days: Annotated[
        float, Meta(ge=0, description="The age at which a long turn is shortened; 0 for never.")
    ] = 60
    prune_days: Annotated[
        float, Meta(ge=0, description="Unused for so long, a plain turn goes; 0 for never.")
    ] = 90
    use_model: Annotated[bool, Meta(description="Always as with --use-model.")] = False


FEATURE = Feature(
    name="consolidate",
    summary="Merge, compress, prune and expire memories.",
    load=parts_in(__name__),
    config=ConsolidateConfig,
    group="core",
    part="memory",
    skills=[Skill("consolidate", lambda host: host.config[MemoryConfig].enabled)],
)
