"""Claude Code's status line. Other features add their segments to it."""

from claude_hooks.daemon.core.feature import Feature, parts_in

FEATURE = Feature("statusline", "Fill Claude Code's status line.", parts_in(__name__))
