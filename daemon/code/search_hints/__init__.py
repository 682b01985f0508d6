"""One line from the code graph when the model searches for an identifier."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, Parts


class SearchHintsConfig(OptInTable, frozen=True):
    max_hits: Annotated[
        int, Meta(ge=1, le=20, description="A name with more definitions gets no hint.")
    ] = 5


def _load() -> Parts:
    from claude_hooks.daemon.code.search_hints.hook import PARTS

    return PARTS


FEATURE = Feature(
    name="search_hints",
    summary="Say where an identifier is defined when the model searches for it.",
    load=_load,
    config=SearchHintsConfig,
    group="lsp",
)
