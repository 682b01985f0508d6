"""Record each commit as a memory, where you install the hook."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class GitHookConfig(FeatureTable, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the feature runs.")] = True


FEATURE = Feature(
    name="git_hook",
    summary="Record each commit as a memory, where you install the hook.",
    load=parts_in(__name__),
    config=GitHookConfig,
    group="core",
    part="memory",
    verbs=("git-hook",),
)
