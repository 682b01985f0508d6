"""Give each session a title and its agent a name."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class TitlesConfig(OptInTable, frozen=True):
    model: Annotated[
        str, Meta(description="The chat model; else those of [chat]. With `none`, no model.")
    ] = ""


FEATURE = Feature(
    name="titles",
    summary="Give each session a title and its agent a name.",
    load=parts_in(__name__),
    config=TitlesConfig,
    group="tinker",
)
