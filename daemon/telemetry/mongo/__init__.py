"""Keep sessions' events and transcripts in MongoDB."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.feature import Feature, parts_in
from claude_hooks.daemon.telemetry.streams.config import Families


class MongoConfig(Families, frozen=True):
    uri: Annotated[str, Meta(description="mongodb://USER:${PASSWORD}@HOST")] = (
        "mongodb://localhost:27017"
    )
    database_prefix: Annotated[str, Meta(description="The project's name follows it.")] = (
        "claudehooks_"
    )
    transcripts: Annotated[bool, Meta(description="Archive them, if prompts and tools are on.")] = (
        True
    )

    @property
    def archives(self) -> bool:
        return self.transcripts and self.prompts and self.tools


FEATURE = Feature(
    "mongo",
    "Keep sessions' events and transcripts in MongoDB.",
    parts_in(__name__),
    MongoConfig,
    group="mongo",
)
