"""Run a command of yours when Claude needs you or is done."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.feature import Feature, parts_in
from claude_hooks.daemon.sessions.announcements import Occasions


class PushConfig(Occasions, frozen=True):
    command: Annotated[
        tuple[str, ...],
        Meta(min_length=1, description="Its words, with any {message}, {project} and {event}."),
    ] = ("titancall", "{message}")


FEATURE = Feature(
    name="push",
    summary="Run a command of yours when Claude needs you or is done.",
    load=parts_in(__name__),
    config=PushConfig,
    group="titancall",
)
