"""What keeps the commands, routes, tools and settings of mann1x/claude-hooks working here.

Each module's `COMMANDS` count as those of the feature that it adapts, and so are off with it and
obey its opt-outs. No module is imported until one of its commands is asked for, and none of them
is listed in the help or offered to Claude. client/cli/predecessor.py has its programs' names.
"""

from importlib import import_module

from claude_hooks.daemon.core.feature import Adapter


def _adapter(module: str, *prefixes: str) -> Adapter:
    return Adapter(prefixes, lambda: import_module(f"{__name__}.{module}").COMMANDS)


# By the feature's package, as the registry names it.
ADAPTERS = {
    "memory": _adapter("mcp_tools", "pgvector-", "sqlite-vec-"),
    "memory.sources.importers": _adapter("config_takeover", "predecessor config "),
    "usage.statistics": _adapter("routes", "predecessor route"),
    "opinions.caliber_proxy": _adapter("grounding_variables", "predecessor grounding"),
}
