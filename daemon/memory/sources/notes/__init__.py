"""Recall from an Obsidian vault or any folder of Markdown."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, InstallFlag, parts_in


class NotesConfig(FeatureTable, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the feature runs.")] = True


FEATURE = Feature(
    name="notes",
    summary="Recall from an Obsidian vault or any folder of Markdown.",
    load=parts_in(__name__),
    config=NotesConfig,
    group="core",
    part="memory",
    install_flags=[
        InstallFlag("obsidian", "Index {}", "notes add", "folder", {"for_claude": True})
    ],
)
