"""Checking each edited Python file with ruff."""

import os
from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, Parts


class RuffConfig(FeatureTable, frozen=True):
    path: Annotated[str, Meta(description="A ruff to use in place of the session's.")] = ""
    args: Annotated[list[str], Meta(description="More arguments for `ruff check`.")] = []
    extensions: Annotated[tuple[str, ...], Meta(description="What is checked.")] = (".py", ".pyi")
    max_diagnostics: Annotated[int, Meta(ge=1, description="The most shown for one edit.")] = 15
    toml_paths: Annotated[
        tuple[str, ...],
        Meta(description="Editing a TOML file whose path holds one asks the model for a reason."),
    ] = (".claude-hooks/", "lsp-engine.toml")

    @property
    def program(self) -> str:
        return os.path.expanduser(self.path)


def _load() -> Parts:
    from claude_hooks.daemon.code.ruff.hooks import PARTS

    return PARTS


FEATURE = Feature(
    name="ruff",
    summary="Show the model what ruff finds in each Python file that it edits.",
    load=_load,
    config=RuffConfig,
)
