"""Talk a question over with another model, which can read the project."""

from typing import Annotated, Literal

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, Skill, parts_in
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.models.config import ChatConfig
from claude_hooks.daemon.opinions.agent.names import ALL_TOOLS, ToolName

Effort = Literal["low", "medium", "high", "max"]


class AdvisorConfig(OptInTable, frozen=True):
    model: Annotated[str, Meta(description="The chat model; else those of [chat].")] = ""
    context_tokens: Annotated[int, Meta(ge=0, description="What it can hold; 0 asks it.")] = 0
    effort: Annotated[Effort, Meta(description="How far it may look for each answer.")] = "medium"
    tools: Annotated[tuple[ToolName, ...], Meta(description="Those that it may use.")] = ALL_TOOLS
    answer_tokens: Annotated[int, Meta(ge=16, description="The longest answer.")] = 4096


def _has_a_model(host: Host) -> bool:
    return bool(host.config[AdvisorConfig].model or host.config[ChatConfig].model)


FEATURE = Feature(
    name="advisor",
    summary="Talk a question over with another model, which can read the project.",
    load=parts_in(__name__),
    config=AdvisorConfig,
    group="advisors",
    skills=[Skill("get-advice", _has_a_model)],
)
