"""Have a chat model distil finished sessions into learnings."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import OptInTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class DrainConfig(OptInTable, frozen=True):
    model: Annotated[str, Meta(description="The chat model; else those of [chat].")] = ""
    input_tokens: Annotated[int, Meta(ge=500, description="The most sent for one session.")] = 8000
    output_tokens: Annotated[int, Meta(ge=100, description="The longest answer.")] = 1500
    seconds: Annotated[float, Meta(gt=0, description="The longest that one session takes.")] = 180
    calls_a_day: Annotated[int, Meta(ge=0, description="Failed ones included; the rest wait.")] = 20
    idle_minutes: Annotated[
        float, Meta(ge=0, description="After these, a session that never ended counts as finished.")
    ] = 60
    min_confidence: Annotated[
        float, Meta(ge=0, le=1, description="A learning below it waits for `review`.")
    ] = 0.7


FEATURE = Feature(
    name="drain",
    summary="Have a chat model distil finished sessions into learnings.",
    load=parts_in(__name__),
    config=DrainConfig,
    group="",
    part="memory",
    verbs=("review",),
)
