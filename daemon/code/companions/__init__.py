"""Keeping the indexes of other code tools current, where a project has one."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.daemon.core.config import FeatureTable
from claude_hooks.daemon.core.feature import Feature, parts_in


class CompanionsConfig(FeatureTable, frozen=True):
    reindex: Annotated[bool, Meta(description="Run their indexers in trusted projects.")] = True
    reindex_claudemem: Annotated[
        bool, Meta(description="Run claudemem's too, whose models may cost money.")
    ] = False
    debounce_seconds: Annotated[
        float, Meta(ge=0, description="The quiet that an indexer waits for.")
    ] = 10
    timeout_seconds: Annotated[float, Meta(gt=0, description="For one indexer's run.")] = 900
    args: Annotated[
        dict[str, list[str]], Meta(description="By a companion's name, in place of the usual.")
    ] = {}
    axon_host: Annotated[
        bool, Meta(description="Run `axon host` for the trusted axon project last started in.")
    ] = False
    axon_port: Annotated[int, Meta(ge=1, le=65535, description="That host's, on loopback.")] = 8420


FEATURE = Feature(
    name="companions",
    summary="Mention axon, gitnexus and claudemem where they are set up, and reindex them.",
    load=parts_in(__name__),
    config=CompanionsConfig,
)
