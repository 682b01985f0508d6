"""A memory with a secret masked, and telling from two versions which secret that was. Pure."""

import html
from collections.abc import Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from claude_hooks.client.common.redact import MASK
from claude_hooks.client.common.redaction.exact import ExactText, is_like_the_mask
from claude_hooks.client.common.redaction.known import SHORTEST
from claude_hooks.daemon.memory.classifiers.kinds import RULES_SAID
from claude_hooks.daemon.turns.forgetting.rewriting import Mask, masked_within
from claude_hooks.daemon.turns.forgetting.stores import text_in
from claude_hooks.providers.memory.anchors import DERIVED_FROM
from claude_hooks.providers.memory.records import Memory, Revision

Version = TypeVar("Version", Memory, Revision)


def masked_memory(mask: Mask, memory: Memory) -> Memory:
    return replace(
        _masked_version(mask, memory),
        history=[_masked_version(mask, old) for old in memory.history],
        tags=list(dict.fromkeys(map(mask, memory.tags))),
        graph={end: mask(name) for end, name in memory.graph.items()},
        # Under its masked name a file would seem to have been deleted.
        sketches={name: one for name, one in memory.sketches.items() if mask(name) == name},
    )


def _masked_version(mask: Mask, version: Version) -> Version:
    metadata: dict[str, Any] = {
        mask(key): value if key in (DERIVED_FROM, RULES_SAID) else masked_within(value, mask)
        for key, value in version.metadata.items()
    }
    files = list(map(mask, version.files))
    return replace(version, text=mask(version.text), files=files, metadata=metadata)


def secrets_masked(ours: Memory, theirs: Memory) -> set[str]:
    """What another machine has masked in its copy. No secret has to travel for this.

    An edit by hand is not taken for masking, since it keeps the earlier text in its history.
    """
    said_here, said_there = ({one.text for one in m.versions()} for m in (ours, theirs))
    found = {
        secret
        for new in said_there - said_here
        for old in said_here - said_there
        for secret in _secrets_between(old, new)
    }
    if not found and said_here == said_there:
        found.update(_secrets_between(_details(ours), _details(theirs)))
    return found


def _details(memory: Memory) -> str:
    return text_in([memory.tags, *([one.files, one.metadata] for one in memory.versions())])


def _secrets_between(old: str, new: str) -> list[str]:
    """None unless masking them makes exactly the new text of the old."""
    gaps = set(_gaps(old, new)) - {MASK}
    if new.startswith("<observation "):
        gaps = set(map(html.unescape, gaps))
    # The others are spellings of these, or what a cut has left of them.
    secrets: list[str] = []
    for gap in sorted(gaps, key=lambda one: (not _is_plain(one, gaps), -len(one))):
        if len(gap) < SHORTEST or "\n" in gap or is_like_the_mask(gap):
            return []
        if (masked := ExactText(gap).masked(old)) != old:
            secrets.append(gap)
            old = masked
    return secrets if old == new else []


def _is_plain(gap: str, gaps: set[str]) -> bool:
    return not any(gap in ExactText(other).spellings for other in gaps - {gap})


def _gaps(old: str, new: str) -> Iterator[str]:
    """What stands in the old text where the new one has its masks."""
    opening, *following = new.split(MASK)
    if not old.startswith(opening):
        return
    start = len(opening)
    for number, kept in enumerate(following, 1):
        is_last = number == len(following)
        end = len(old) - len(kept) if is_last else old.find(kept, start + SHORTEST)
        if end < start or not (kept or is_last):
            return
        yield old[start:end]
        start = end + len(kept)
