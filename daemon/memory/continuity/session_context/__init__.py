"""Start each session with unfinished work, blockers and git's state."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, Skill, parts_in


class SessionContextConfig(FeatureTable, frozen=True):
    enabled: Annotated[bool, Meta(description="Whether the feature runs.")] = True
    primer: Annotated[bool, Meta(description="Keep and give the primer.")] = True
    git: Annotated[bool, Meta(description="Give what Claude Code omits of git's state.")] = True
    top_memories: Annotated[
        int,
        Meta(
            ge=0, le=5, description="Memories that match the branch, given at a start; pins count."
        ),
    ] = 0
    slots: Annotated[bool, Meta(description="Give the slots that hold something.")] = True
    slot_chars: Annotated[
        dict[str, int], Meta(description="Caps by a slot's name, in place of the usual ones.")
    ] = {}
    openwolf: Annotated[bool, Meta(description="Give what a project's .wolf/ holds.")] = True
    wrapups_kept: Annotated[int, Meta(ge=1, description="For each project.")] = 50


FEATURE = Feature(
    name="session_context",
    summary="Start each session with unfinished work, blockers and git's state.",
    load=parts_in(__name__),
    config=SessionContextConfig,
    group="core",
    part="memory",
    verbs=("primer", "wrapup", "slot"),
    skills=[Skill("wrapup")],
)
