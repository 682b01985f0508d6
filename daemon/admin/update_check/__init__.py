"""Saying when a newer release is out."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, Parts


class UpdateCheckConfig(OptInTable, frozen=True):
    url: Annotated[
        str, Meta(description="JSON with `tag_name` or `version`, as GitHub's releases/latest is.")
    ] = ""
    interval_seconds: Annotated[float, Meta(ge=86400, description="Between checks.")] = 86400
    retry_pause_seconds: Annotated[float, Meta(ge=0, description="After a failure.")] = 300
    max_retries: Annotated[int, Meta(ge=0, le=20, description="Then it waits an interval.")] = 5
    timeout_seconds: Annotated[float, Meta(gt=0, description="For each try.")] = 5
    max_notifications: Annotated[int, Meta(ge=0, description="For each release.")] = 10


def _load() -> Parts:
    from claude_hooks.daemon.admin.update_check.check import PARTS

    return PARTS


FEATURE = Feature(
    "update_check", "Say when a newer release is out.", _load, UpdateCheckConfig, group=""
)
