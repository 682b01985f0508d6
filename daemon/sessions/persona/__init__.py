"""Give sessions a persona from a Markdown file, with modes."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class PersonaConfig(OptInTable, frozen=True):
    file: Annotated[str, Meta(description="Its path; else the example, a tinker.")] = ""
    mode: Annotated[str, Meta(description="The mode in which a session starts, if any.")] = ""


FEATURE = Feature(
    name="persona",
    summary="Give sessions a persona from a Markdown file, with modes.",
    load=parts_in(__name__),
    config=PersonaConfig,
    group="tinker",
)
