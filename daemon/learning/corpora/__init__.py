"""Save a subset of memories by name, and ask questions of it."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, Parts


class CorporaConfig(FeatureTable, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the feature runs.")] = True
    context_chars: Annotated[
        int, Meta(ge=1000, description="The most of a corpus that goes with one question.")
    ] = 24_000


def _load() -> Parts:
    from claude_hooks.daemon.learning.corpora.commands import PARTS

    return PARTS


FEATURE = Feature(
    name="corpora",
    summary="Save a subset of memories by name, and ask questions of it.",
    load=_load,
    config=CorporaConfig,
    group="core",
    part="memory",
    verbs=("corpus",),
)
