"""Sending the model back to work when it stops for a poor reason."""

from typing import Annotated

from msgspec import Meta, Struct

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, Parts


class Phrase(Struct, frozen=True, forbid_unknown_fields=True):
    pattern: str
    correction: str = "Go on with the task."


class StopGuardConfig(OptInTable, frozen=True):
    patterns: Annotated[
        list[Phrase], Meta(description="Each {pattern, correction}. Empty means the built-in ones.")
    ] = []
    skip_meta_context: Annotated[
        bool, Meta(description="Pass over a phrase that is quoted or discussed.")
    ] = True
    meta_markers: Annotated[
        list[str], Meta(description="Words that show discussion. Empty means the built-in ones.")
    ] = []
    skip_on_user_wrap_up: Annotated[
        bool, Meta(description="Stand down when the prompt asked to wrap up.")
    ] = True
    user_wrap_up_markers: Annotated[
        list[str], Meta(description="Words that ask for that. Empty means the built-in ones.")
    ] = []


def _load() -> Parts:
    from claude_hooks.daemon.guards.stop_guard.guard import PARTS

    return PARTS


FEATURE = Feature(
    name="stop_guard",
    summary="Send the model back to work, once, when it stops for a poor reason.",
    load=_load,
    config=StopGuardConfig,
    group="guards",
    part="guards",
)
