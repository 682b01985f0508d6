"""Import what other memory tools have stored."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class ImportersConfig(FeatureTable, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the feature runs.")] = True


FEATURE = Feature(
    name="importers",
    summary="Import what other memory tools have stored.",
    load=parts_in(__name__),
    config=ImportersConfig,
    group="core",
    part="memory",
)
