"""Propose CLAUDE.md rules from what keeps recurring."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, Parts, Skill
from claude_hooks.daemon.memory.config import MemoryConfig


class ReflectConfig(FeatureTable, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the feature runs.")] = True
    min_pattern_count: Annotated[int, Meta(ge=1, description="Repeats that make a rule.")] = 3
    max_memories: Annotated[int, Meta(ge=1, description="The newest that are looked at.")] = 2000
    use_model: Annotated[bool, Meta(description="Always as with --use-model.")] = False


def _load() -> Parts:
    from claude_hooks.daemon.learning.reflect.command import PARTS

    return PARTS


FEATURE = Feature(
    name="reflect",
    summary="Propose CLAUDE.md rules from what keeps recurring.",
    load=_load,
    config=ReflectConfig,
    group="core",
    part="memory",
    skills=[Skill("reflect", lambda host: host.config[MemoryConfig].enabled)],
)
