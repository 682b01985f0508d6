"""The feature registry. Replies are merged in this order."""

from importlib import import_module

from msgspec.structs import replace

from claude_hooks.daemon.admin.predecessor import ADAPTERS
from claude_hooks.daemon.core.feature import Feature

PACKAGES = (
    "memory",
    "memory.continuity.session_context",
    "memory.sources.notes",
    "memory.sources.team",
    "memory.sources.git_hook",
    "memory.sources.importers",
    "learning.instincts",
    "learning.drain",
    "learning.reflect",
    "learning.consolidate",
    "learning.corpora",
    "sessions.episodic",
    "guards.process_guard",
    "guards.gates",
    "guards.safety_scan",
    "guards.memory_warnings",
    "guards.rtk",
    "guards.stop_guard",
    "guards.explain",
    "code.lsp",
    "code.ruff",
    "code.code_graph",
    "code.search_hints",
    "code.companions",
    "sessions.mailbox",
    "telemetry.mqtt",
    "telemetry.mongo",
    "telemetry.omnispindle",
    "sessions.autocommit",
    "sessions.speech",
    "sessions.push",
    "usage.proxy_control",
    "usage.statistics",
    "admin.report",
    "admin.dashboard",
    "sessions.statusline",
    "sessions.titles",
    "sessions.persona",
    "opinions.advisor",
    "opinions.consultants",
    "opinions.caliber_proxy",
    "opinions.caliber_hook",
    "models.commands",
    "admin.setup",
    "admin.plugins",
    "admin.update_check",
    "admin.maintenance",
)

REGISTRY: tuple[Feature, ...] = tuple(
    replace(import_module(f"{__package__}.{name}").FEATURE, adapter=ADAPTERS.get(name))
    for name in PACKAGES
)
