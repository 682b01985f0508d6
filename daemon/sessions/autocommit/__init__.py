"""Commit what each turn changed, in trusted projects."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class AutocommitConfig(OptInTable, frozen=True):
    commit: Annotated[bool, Meta(description="Commit at the end of each turn.")] = True
    pull: Annotated[bool, Meta(description="Fast-forward a clean branch as a session starts.")] = (
        False
    )
    push: Annotated[bool, Meta(description="Push the branch as a session ends.")] = False
    skipped_branches: Annotated[
        tuple[str, ...], Meta(description="Never committed to or pushed; * stands for anything.")
    ] = ()
    model: Annotated[
        str, Meta(description="The chat model; else those of [chat]. With `none`, no model.")
    ] = ""


FEATURE = Feature(
    name="autocommit",
    summary="Commit what each turn changed, in trusted projects.",
    load=parts_in(__name__),
    config=AutocommitConfig,
    group="",
)
