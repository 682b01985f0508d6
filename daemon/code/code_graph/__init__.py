"""A graph of each project's definitions and calls."""

from claude_hooks.daemon.code.index.config import CodeGraphConfig
from claude_hooks.daemon.core.feature import Feature, parts_in

FEATURE = Feature(
    name="code_graph",
    summary="Know who calls what, and start each session with the project's structure.",
    load=parts_in(__name__),
    config=CodeGraphConfig,
    verbs=("graph",),
)
