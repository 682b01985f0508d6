"""The `[memory]` table."""

import time
from typing import Annotated, Literal

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable, Table
from claude_hooks.providers.memory.records import Filter, Kind


class MemoryConfig(FeatureTable, frozen=True):
    capture: Annotated[bool, Meta(description="Store finished turns.")] = True
    capture_unattended: Annotated[
        bool, Meta(description="Store the turns of `claude -p` and SDK sessions too.")
    ] = True
    summary_format: Annotated[
        Literal["markdown", "xml"], Meta(description="The form in which a turn is stored.")
    ] = "markdown"
    dedup_threshold: Annotated[
        float, Meta(ge=0, le=1, description="The cosine from which turns may merge; 0 for never.")
    ] = 0.95
    recall_k: Annotated[
        int,
        Meta(ge=0, le=5, description="The most memories that one prompt gets; 0 for no recall."),
    ] = 2
    caution: Annotated[
        float,
        Meta(ge=-0.3, le=0.7, description="Added to the chance of helping that a memory needs."),
    ] = 0
    progressive: Annotated[
        bool, Meta(description="Inject one short line for each memory, to be expanded by id.")
    ] = False
    half_life_days: Annotated[
        float, Meta(ge=0, le=36500, description="How fast unused memories fade; 0 for never.")
    ] = 14
    recall_kinds: Annotated[
        tuple[Kind, ...], Meta(description="Inject only these kinds; empty for all.")
    ] = ()
    require_tags: Annotated[
        tuple[str, ...], Meta(description="Inject only memories with all of these tags.")
    ] = ()
    max_age_days: Annotated[
        float, Meta(ge=0, le=36500, description="Inject nothing older than this; 0 for any age.")
    ] = 0
    weights_folder: Annotated[
        str, Meta(description="Weights from `python -m training`, instead of the shipped ones.")
    ] = ""
    backups_kept: Annotated[
        int, Meta(ge=0, le=365, description="Days of daily backups to keep; 0 for no daily backup.")
    ] = 7
    author: Annotated[
        str, Meta(description="Your name on what you share or export; else git's user.name.")
    ] = ""
    other_names: Annotated[
        tuple[str, ...], Meta(description="Your names on other machines, whose memories are yours.")
    ] = ()
    status_line: Annotated[bool, Meta(description="Show one line when a session starts.")] = True

    def recall_filter(self, projects: tuple[str, ...], without: frozenset[str]) -> Filter:
        since = days_ago(self.max_age_days)
        return Filter(projects, self.recall_kinds, self.require_tags, since, without=without)


class HydeConfig(Table, frozen=True):
    enabled: Annotated[bool, Meta(description="Widen each prompt with a model's guess.")] = False
    model: Annotated[str, Meta(description="The chat model; else those of [chat].")] = ""
    fallback_model: Annotated[str, Meta(description="Tried when that one fails.")] = ""
    deadline_seconds: Annotated[
        float, Meta(gt=0, le=20, description="The longest that a prompt waits for it.")
    ] = 3
    ground_k: Annotated[int, Meta(ge=1, le=10, description="Hits that the model is shown.")] = 3
    max_tokens: Annotated[int, Meta(ge=8, description="The longest guess.")] = 100
    cache_seconds: Annotated[float, Meta(ge=0, description="How long one is reused.")] = 86400


def days_ago(days: float) -> float | None:
    return time.time() - 24 * 3600 * days if days else None
