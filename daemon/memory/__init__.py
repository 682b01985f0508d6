"""Store every finished turn, and bring back the right ones on each prompt.

`capture` makes memories of turns, and `recall` gives them back. `rules` keeps the user's standing
instructions, `continuity` where work stopped, and `sources` what comes from elsewhere. `sync` keeps
other `backends` in step with the local `store`. `parts.py` lists every hook, command and job.
"""

from claude_hooks.client.common.session_facts import stop_following
from claude_hooks.daemon.core.feature import Feature, Skill, parts_in
from claude_hooks.daemon.memory.backends.registry import TABLES
from claude_hooks.daemon.memory.config import HydeConfig, MemoryConfig
from claude_hooks.daemon.models.embedding_config import EmbeddingConfig

FEATURE = Feature(
    name="memory",
    summary="Store every finished turn, and recall the ones that bear on a prompt.",
    load=parts_in(__name__),
    config=MemoryConfig,
    other_tables={"embedding": EmbeddingConfig, "hyde": HydeConfig, **TABLES},
    part="memory",
    holds_spool=True,
    when_off=lambda host: stop_following(host.state),
    skills=[Skill("recall"), Skill("save-learning"), Skill("memory-admin")],
)
