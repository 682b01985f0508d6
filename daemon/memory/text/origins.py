"""Which coding agent a memory was made in."""

from claude_hooks.client.common.hosts import CLAUDE, LABELS
from claude_hooks.providers.memory.records import Memory

MADE_IN = "made_in"  # a key of the metadata, for a task of any host but Claude Code


def origin_of(memory: Memory) -> str:
    """Empty for one that is no task."""
    return other_host_of(memory) or (LABELS[CLAUDE] if memory.source in memory.sources else "")


def other_host_of(memory: Memory) -> str:
    """Empty for Claude Code."""
    label = memory.metadata.get(MADE_IN)
    return str(label) if label in LABELS.values() else ""
