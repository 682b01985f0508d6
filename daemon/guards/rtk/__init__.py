"""Rewriting commands through rtk, which shortens their output."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, Parts


class RtkConfig(OptInTable, frozen=True):
    min_version: Annotated[
        str, Meta(pattern=r"^\d+(\.\d+)*$", description="An older rtk is not used.")
    ] = "0.23.0"
    log_rewrites: Annotated[bool, Meta(description="Add each rewrite to the guards' log.")] = False


def _load() -> Parts:
    from claude_hooks.daemon.guards.rtk.hook import PARTS

    return PARTS


FEATURE = Feature(
    name="rtk",
    summary="Rewrite commands through rtk, which shortens their output.",
    load=_load,
    config=RtkConfig,
    group="",
    part="guards",
)
