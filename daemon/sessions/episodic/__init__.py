"""Keep whole conversations, and search them by meaning and keyword."""

from typing import Annotated, Literal

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, InstallFlag, Skill, parts_in


class EpisodicConfig(OptInTable, frozen=True):
    mode: Annotated[
        Literal["off", "server", "client"], Meta(description="Whether conversations are shared.")
    ] = "off"
    server_url: Annotated[str, Meta(description="Where a client sends them.")] = ""
    server_host: Annotated[str, Meta(description="The address that a server binds.")] = "127.0.0.1"
    server_port: Annotated[int, Meta(ge=1, le=65535, description="Its port.")] = 11435
    token: Annotated[str, Meta(description="Without it, the secret EPISODIC_TOKEN.")] = ""
    timeout: Annotated[float, Meta(gt=0, description="Seconds for each request.")] = 10


FEATURE = Feature(
    name="episodic",
    summary="Keep whole conversations, and search them by meaning and keyword.",
    load=parts_in(__name__),
    config=EpisodicConfig,
    group="learning",
    part="memory",
    install_flags=[
        InstallFlag("episodic_server", "Serve episodic search", "episodic serve"),
        InstallFlag("episodic_client", "Send sessions to {}", "episodic connect", "url"),
    ],
    skills=[Skill("episodic")],
)
