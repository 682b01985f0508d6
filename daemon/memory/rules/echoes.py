"""A rule's words are also in the memory of the task in which they were said.

That memory lists the sources of its rules, and no more. Whether they still hold is read from the
rules themselves when it is given, so that no change to a rule has to find it.
"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.kinds import RULE, RULES_SAID, is_rule_or_suggestion
from claude_hooks.daemon.memory.rules import versions
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.pieces import rule_sources
from claude_hooks.daemon.memory.text.query import names_a_subject
from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.providers.memory import anchors
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.text import FOLLOW_UP, sections_of
from claude_hooks.providers.memory.tombstones import source_mark

_LONGEST_ASSENT = 300  # a longer reply says something of its own


def ended_mark(source: str, wording: str = "") -> str:
    """The tombstone of a rule that the user has dropped or edited: by source, or by turn and text.

    Unlike those of `forget`, it keeps no backup or other machine from bringing the rule.
    """
    return source_mark(f"{source}/ended/{wording}")


async def holders_of(runtime: Runtime, sources: Sequence[str]) -> list[Memory]:
    """The rules and suggestions that have one of these sources, now or in their history."""
    store = runtime.service(Memories).store
    found = await store.from_sources(sources)
    found += await store.anchored(list(map(anchors.former_source, sources)), None)
    return list({one.id: one for one in found if is_rule_or_suggestion(one)}.values())


async def marked(runtime: Runtime, task: Memory) -> Memory:
    """For a task's memory that is being written, or written again."""
    memories = runtime.service(Memories)
    sources = [source for turn in task.turns() for source in rule_sources(turn)]
    stored = await memories.store.from_sources([task.source]) if task.source else []
    known = {source for one in (task, *stored) for source in _listed_in(one)}
    for holder in await holders_of(runtime, sources):
        if holder.kind == RULE:
            known |= {one.source for one in holder.versions() if one.source}
    said = [one for one in sources if one in known or ended_mark(one) in memories.tombstones]
    return _listing(said, task) if said else task


async def mark_tasks(runtime: Runtime, turns: Sequence[str]) -> None:
    """For turns that prove to have laid down a rule after their tasks were stored."""
    memories = runtime.service(Memories)
    found = await memories.store.from_sources(turns)
    found += await memories.store.anchored(list(map(anchors.derived_from, turns)), None)
    for task in {one.id: one for one in found if not is_rule_or_suggestion(one)}.values():
        if (said := _listed_in(await marked(runtime, task))) != _listed_in(task):
            await memories.change(task.id, partial(_listing, said))


def is_only_an_echo(task: Memory) -> bool:
    """Nothing was done in it, and nothing was said but rules."""
    if not (said := _listed_in(task)) or task.files or not (sections := sections_of(task.text)):
        return False
    replies = [sections.result, *(step.outcome for step in sections.steps)]
    if sections.details or sections.findings or max(map(len, replies)) > _LONGEST_ASSENT:
        return False
    asked = (one.removeprefix(FOLLOW_UP) for one in sentences_of(sections.prompt))
    return sum(map(names_a_subject, asked)) <= len(said)


def without_repeats(memories: Sequence[Memory]) -> list[Memory]:
    """For a list: a task that only said some rules is left out where all of them stand too."""
    rules = {one.source for rule in memories if rule.kind == RULE for one in rule.versions()}
    return [
        one for one in memories if not (is_only_an_echo(one) and rules.issuperset(_listed_in(one)))
    ]


async def notes_on_ended(runtime: Runtime, tasks: Sequence[Memory]) -> dict[str, str]:
    """By id, as a reason for being stale."""
    if not (sources := [source for task in tasks for source in _listed_in(task)]):
        return {}
    notes = dict.fromkeys(sources, "a rule said in it was dropped")
    for rule in await holders_of(runtime, sources):
        for version in (one for one in rule.versions() if one.source in notes):
            changed = f"a rule said in it has given way to {rule.id}"
            notes[version.source or ""] = "" if versions.holds(version) else changed
    return {task.id: notes[one] for task in tasks for one in _listed_in(task) if notes[one]}


def _listed_in(task: Memory) -> list[str]:
    listed = task.metadata.get(RULES_SAID)
    return list(map(str, listed)) if isinstance(listed, list) else []


def _listing(sources: list[str], task: Memory) -> Memory:
    return replace(task, metadata=task.metadata | {RULES_SAID: sources})
