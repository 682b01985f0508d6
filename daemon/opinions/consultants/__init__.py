"""Put a question to a council of models, which research it and check each other."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, Skill, parts_in
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.models.config import ChatConfig
from claude_hooks.daemon.opinions.agent.names import ALL_TOOLS, ToolName

Effort = Literal["low", "medium", "high", "max", "xmedium", "xhigh", "xmax"]
Strictness = Literal["lax", "normal", "strict", "adversarial"]
ServiceMode = Literal["always-on", "smart-start"]
Namespace = Literal["research", "answers", "distilled"]
RoleName = Literal[
    "planner",
    "researcher",
    "tool_executor",
    "critic",
    "meta_critic",
    "coder",
    "synthesizer",
    "adversary",
    "skeptic",
    "distiller",
]


class Role(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    model: str = ""
    extra_models: tuple[str, ...] = ()
    enabled: bool | None = None


class ConsultantsConfig(OptInTable, frozen=True):
    model: Annotated[str, Meta(description="For a role that names none; else [chat]'s.")] = ""
    roles: Annotated[
        dict[RoleName, Role], Meta(description="Each role's model, extra_models and enabled.")
    ] = {}
    effort: Annotated[Effort, Meta(description="Unless a question names another.")] = "medium"
    tools: Annotated[tuple[ToolName, ...], Meta(description="Those that roles use.")] = ALL_TOOLS
    answer_tokens: Annotated[int, Meta(ge=16, description="A role's longest answer.")] = 3000
    parallel: Annotated[int, Meta(ge=1, le=32, description="Roles at work at once.")] = 3
    strictness: Annotated[Strictness, Meta(description="The critic's.")] = "normal"
    checkpoint: Annotated[bool, Meta(description="Wait for a brief before synthesis.")] = False
    checkpoint_seconds: Annotated[float, Meta(ge=0, le=1e6, description="For how long.")] = 600
    verify_budget: Annotated[int, Meta(ge=1, le=50, description="Claims that a panel checks.")] = 5
    skeptics: Annotated[int, Meta(ge=1, le=9, description="How many check each claim.")] = 2
    memory: Annotated[bool, Meta(description="Give findings to later consultations.")] = False
    memory_days: Annotated[
        dict[Namespace, Annotated[float, Meta(gt=0, le=1e5)]],
        Meta(description="How long research (7), answers (30) and distilled (365) notes live."),
    ] = {}
    kept_days: Annotated[float, Meta(gt=0, description="How long transcripts are kept.")] = 90
    service_mode: Annotated[ServiceMode, Meta(description="When the engine loads.")] = "smart-start"
    idle_seconds: Annotated[float, Meta(ge=0, le=1e7, description="smart-start then frees it.")] = (
        600
    )
    override_user_global: Annotated[
        bool, Meta(description="Whether a trusted project's consultants.toml wins.")
    ] = False


def _has_a_model(host: Host) -> bool:
    """Or may have: a project's own file can name one."""
    own = host.config[ConsultantsConfig]
    named = [own.model, host.config[ChatConfig].model, *(one.model for one in own.roles.values())]
    return any(named) or own.override_user_global


FEATURE = Feature(
    name="consultants",
    summary="Put a question to a council of models that check each other.",
    load=parts_in(__name__),
    config=ConsultantsConfig,
    group="advisors",
    skills=[Skill("consultants", _has_a_model)],
)
