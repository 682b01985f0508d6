"""Which coding agent a memory was made in."""

from claude_hooks.client.common.hosts import CLAUDE, LABELS
from claude_hooks.providers.memory.records import Memory

MADE_IN = "made_in"  # a key of the metadata, for a task of any host but Claude Code


def origin_of(memory: Memory) -> str:
    """Empty for one that is no task."""
    if (label := memory.metadata.get(MADE_IN)) in LABELS.values():
        return str(label)
    return LABELS[CLAUDE] if memory.source in memory.sources else ""
