"""Learn from errors that were mended, and from your corrections."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class InstinctsConfig(OptInTable, frozen=True):
    corrections: Annotated[bool, Meta(description="Keep your corrections as learnings.")] = True
    permissions: Annotated[bool, Meta(description="Keep your answers to permission prompts.")] = (
        True
    )


FEATURE = Feature(
    name="instincts",
    summary="Learn from errors that were mended, and from your corrections.",
    load=parts_in(__name__),
    config=InstinctsConfig,
    group="learning",
    part="memory",
)
