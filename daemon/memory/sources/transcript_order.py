"""The order in which transcripts are imported. Blocks."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from claude_hooks.client.common.session_facts import is_unique
from claude_hooks.daemon.hosts.claude.lines import prompt_ids_in


def newest_first(oldest_first: Sequence[Path]) -> list[Path]:
    """But a fork comes after what it copies, since a turn belongs to the first that brings it."""
    copied = _copied_by_each(oldest_first)
    order: dict[int, None] = {}
    for newest in reversed(range(len(oldest_first))):
        due, unvisited = set(), [newest]
        while unvisited:
            if (one := unvisited.pop()) not in order and one not in due:
                due.add(one)
                unvisited += copied[one]
        order |= dict.fromkeys(sorted(due))
    return [oldest_first[one] for one in order]


def _copied_by_each(paths: Sequence[Path]) -> list[set[int]]:
    """The places of the earlier transcripts with which it shares a turn."""
    last_holder: dict[int, int] = {}  # by an id's hash, which is smaller than the id
    copied = []
    for place, path in enumerate(paths):
        ids = set()
        with suppress(OSError), path.open("rb") as file:  # the import will say why
            ids = {hash(one) for one in prompt_ids_in(file) if is_unique(one)}
        copied.append({last_holder[one] for one in ids if one in last_holder})
        last_holder |= dict.fromkeys(ids, place)
    return copied
