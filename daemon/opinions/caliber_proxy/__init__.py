"""An OpenAI-compatible endpoint whose model can read the project."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, parts_in
from claude_hooks.daemon.opinions.agent.names import ALL_TOOLS, ToolName


class GroundingConfig(FeatureTable, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether its port is open.")] = False
    listen_host: Annotated[str, Meta(min_length=1, description="Its address.")] = "127.0.0.1"
    listen_port: Annotated[int, Meta(ge=1, le=65535, description="Its port.")] = 38090
    model: Annotated[str, Meta(description="Answers instead of the one that is asked for.")] = ""
    context_tokens: Annotated[int, Meta(ge=0, description="The most room that Ollama makes.")] = (
        65536
    )
    tools: Annotated[tuple[ToolName, ...], Meta(description="Those that it adds.")] = ALL_TOOLS
    max_steps: Annotated[int, Meta(ge=0, description="After these it must answer.")] = 35
    max_calls_a_step: Annotated[int, Meta(ge=1, description="Further calls get an error.")] = 8
    max_tokens: Annotated[int, Meta(ge=1, description="For one request in all.")] = 1_000_000
    seconds: Annotated[float, Meta(gt=0, description="The longest that a request takes.")] = 600
    check_citations: Annotated[bool, Meta(description="Mark those that are wrong.")] = True


FEATURE = Feature(
    name="caliber_proxy",
    summary="Serve an OpenAI-compatible endpoint whose model can read the project.",
    load=parts_in(__name__),
    config=GroundingConfig,
    group="",
    verbs=("grounding",),
)
