"""Looking after the product itself: status, doctor, settings, projects and problems."""

from claude_hooks.daemon.core.feature import Feature, parts_in

FEATURE = Feature("admin", "The commands that look after claude-hooks itself.", parts_in(__name__))
