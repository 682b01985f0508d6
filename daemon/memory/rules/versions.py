"""A rule's history: its repeats, its earlier wordings, and the rules that it replaced. Pure."""

from collections.abc import Callable

from msgspec.structs import replace

from claude_hooks.providers.memory.records import Memory, Revision

Version = Memory | Revision

# A key of a revision's metadata: the id of the replaced rule that it came along with, and the
# reason that it had in that one's history.
_CAME_WITH = "came_with"

# A key of a rule's metadata: the ids of the rules with which it may disagree.
RIVALS = "may_disagree_with"


def rivals_of(rule: Memory) -> list[str]:
    listed = rule.metadata.get(RIVALS)
    return list(map(str, listed)) if isinstance(listed, list) else []


def holds(version: Version) -> bool:
    """Whether it says what its rule says now."""
    return isinstance(version, Memory) or version.reason == "merged"


def own(rule: Memory) -> list[Version]:
    return [rule, *(old for old in rule.history if old.reason != "superseded")]


def replaced_by(rule: Memory) -> list[Revision]:
    """The latest first."""
    superseded = (old for old in rule.history if old.reason == "superseded")
    return [old for old in superseded if _CAME_WITH not in old.metadata]


def having_replaced(older: Memory, rule: Memory) -> Memory:
    """The older one's repeats and wordings must not count as those of the rule."""

    def along(old: Revision) -> Revision:
        if old.reason == "superseded":
            return old
        metadata = old.metadata | {_CAME_WITH: [older.id, old.reason]}
        return replace(old, reason="superseded", metadata=metadata)

    earlier = [older.as_revision("superseded"), *map(along, older.history)]
    return replace(rule, history=[*rule.history, *earlier])


def with_repeats_outdated(rule: Memory) -> Memory:
    """For one that is reworded: they repeat what it said before."""
    history = [replace(old, reason="edited") if holds(old) else old for old in rule.history]
    return replace(rule, history=history)


def successor(rule: Memory, goes: Callable[[Version], bool]) -> Memory | None:
    """What takes the place of a rule that goes: a repeat, or else the rule before it."""
    rest = [old for old in rule.history if not goes(old) and old.reason != "edited"]
    repeats = list(filter(holds, rest))
    heir = next(iter(repeats or replaced_by(replace(rule, history=rest))), None)
    if heir is None:
        return None

    def returned(old: Revision) -> Revision:
        if old.metadata.get(_CAME_WITH) not in ([heir.id, "merged"], [heir.id, "edited"]):
            return old
        metadata = dict(old.metadata)
        return replace(old, reason=metadata.pop(_CAME_WITH)[1], metadata=metadata)

    history = [returned(old) for old in rest if old is not heir]
    kind = rule.kind if repeats else heir.kind
    return replace(heir.as_memory(rule.project), kind=kind, history=history)
