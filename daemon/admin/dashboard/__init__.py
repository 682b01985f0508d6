"""Pages for memory, usage and health. Its port is open only once it has been asked for."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import Table
from claude_hooks.daemon.core.feature import Feature, parts_in


class DashboardConfig(Table, frozen=True):
    listen_host: Annotated[str, Meta(description="Its address. It is plain HTTP.")] = "127.0.0.1"
    listen_port: Annotated[int, Meta(ge=1, le=65535, description="Its port.")] = 38081
    always_on: Annotated[bool, Meta(description="Listen whenever the daemon runs.")] = False


FEATURE = Feature(
    "dashboard",
    "Show usage, memory and health.",
    parts_in(__name__),
    other_tables={"dashboard": DashboardConfig},
)
