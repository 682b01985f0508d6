"""Have Caliber refresh a repository's agent files at each commit, where you install the hook."""

from claude_hooks.daemon.core.feature import Feature, parts_in

FEATURE = Feature(
    "caliber_hook", "Have Caliber refresh agent files at each commit.", parts_in(__name__)
)
