"""Language servers and compilers, kept warm, that report on each edit."""

from typing import Annotated, Literal

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, Skill, parts_in


class LspConfig(OptInTable, frozen=True):
    severity: Annotated[
        Literal["error", "warning"], Meta(description="The least that the model is told of.")
    ] = "warning"
    max_diagnostics: Annotated[int, Meta(ge=1, description="The most shown at once.")] = 15
    idle_seconds: Annotated[
        float, Meta(ge=0, description="An unused server is stopped after this; 0 for never.")
    ] = 1800
    stall_seconds: Annotated[
        float, Meta(gt=0, description="A server that is silent for this long is replaced.")
    ] = 90


FEATURE = Feature(
    name="lsp",
    summary="Show the model what language servers and compilers find after each edit.",
    load=parts_in(__name__),
    config=LspConfig,
    group="lsp",
    skills=[Skill("setup-compile-aware")],
)
