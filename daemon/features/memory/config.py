"""The `[memory]` table."""

from typing import Annotated

from msgspec import Meta

from ...core.config import FeatureTable


class MemoryConfig(FeatureTable, frozen=True):
    capture: Annotated[bool, Meta(description="Store finished turns.")] = True
    capture_unattended: Annotated[
        bool, Meta(description="Store the turns of `claude -p` sessions too.")
    ] = True
    recall_k: Annotated[
        int, Meta(ge=0, le=5, description="The most memories that one prompt gets.")
    ] = 5
    status_line: Annotated[bool, Meta(description="Show one line when a session starts.")] = True
