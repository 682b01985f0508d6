"""Show the project's Omnispindle todos, and mirror Claude Code's tasks there."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import REMOTE
from claude_hooks.daemon.core.feature import Feature, parts_in
from claude_hooks.daemon.telemetry.streams.config import QueueConfig


class OmnispindleConfig(QueueConfig, frozen=True):
    uri: Annotated[str, Meta(description="mongodb://USER:${PASSWORD}@HOST")] = (
        "mongodb://localhost:27017"
    )
    database: Annotated[
        str, Meta(pattern=r'^[^/\\. "$\x00]{1,63}$', description="The one that holds `todos`.")
    ] = "swarmonomicon"
    most_todos: Annotated[int, Meta(ge=0, le=50, description="How many a session is given.")] = 8
    refresh_seconds: Annotated[
        float, Meta(ge=0, description="A prompt has older todos read again, for the next one.")
    ] = 30
    mirror_tasks: Annotated[bool, REMOTE, Meta(description="Whether tasks become todos.")] = True


FEATURE = Feature(
    name="omnispindle",
    summary="Show the project's Omnispindle todos, and mirror tasks there.",
    load=parts_in(__name__),
    config=OmnispindleConfig,
    group="omnispindle",
)
