"""Store every finished turn, and bring back the right ones on each prompt."""

from ....client.facts import stop_following
from ...core.feature import Feature, parts_in
from ...services.backends.registry import TABLES
from ...services.embedding.config import EmbeddingConfig
from ...services.memory.config import HydeConfig, MemoryConfig

FEATURE = Feature(
    name="memory",
    summary="Store every finished turn, and recall the ones that bear on a prompt.",
    load=parts_in(__name__),
    config=MemoryConfig,
    other_tables={"embedding": EmbeddingConfig, "hyde": HydeConfig, **TABLES},
    part="memory",
    holds_spool=True,
    when_off=lambda host: stop_following(host.state),
)
