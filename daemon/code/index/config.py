"""The code graph's settings."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable


class CodeGraphConfig(FeatureTable, frozen=True):
    min_source_files: Annotated[
        int, Meta(ge=1, description="A repository with fewer gets no summary.")
    ] = 5
    max_files: Annotated[
        int, Meta(ge=1, description="A project with more source files is not indexed.")
    ] = 50_000
    max_inject_chars: Annotated[
        int, Meta(ge=0, le=9999, description="The summary's size; 2500 gives all, 0 none.")
    ] = 160
    exclude: Annotated[
        tuple[str, ...], Meta(description="Left out even if tracked; as in a .gitignore.")
    ] = ("node_modules/", "vendor/", "site-packages/", ".venv/", "*.min.js", ".claude/worktrees/")
