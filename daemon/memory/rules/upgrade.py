"""Release 0.2.0 kept a whole turn as a rule. Such a turn's rule becomes a memory of its own.

They come with an upgrade, and later from an old backup, an old export or another machine. That
release also made rules of a script's, an agent's or pasted words, and those are rules no more.
"""

import asyncio
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from claude_hooks.client.common import paths
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.prompts import author_by_opening, typed_text
from claude_hooks.daemon.memory.classifiers import kinds
from claude_hooks.daemon.memory.rules import echoes
from claude_hooks.daemon.memory.rules.injection import stated_in
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.pieces import rule_sources
from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.daemon.turns.recorder import Recorder
from claude_hooks.daemon.turns.text.pasted import without_paste_tags
from claude_hooks.daemon.turns.transcript_files import Transcript
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.text import prompt_and_result

UPGRADE_JOB = "demotion"
PARTED = "parted_from_turn"  # a key of a rule's metadata; no new reading of its turn takes it back
_MOST_NAMED = 10


async def schedule(runtime: Runtime) -> None:
    if await _whole_turns(runtime):
        await runtime.jobs.add(UPGRADE_JOB, None, key="")


async def _whole_turns(runtime: Runtime) -> list[Memory]:
    standing = await runtime.service(Memories).store.standing(Filter(kinds=(kinds.RULE,)))
    return [one for one in standing if prompt_and_result(one.text) and not one.author]


async def part_whole_turns(runtime: Runtime, _: None) -> None:
    """A rule is taken away only where a record shows it, and never one that the user has pinned."""
    demoted = []
    for memory in await _whole_turns(runtime):
        prompt, result = prompt_and_result(memory.text) or ("", "")
        stated = stated_in(prompt or result)
        if not memory.pinned and memory.source:
            own = "" if await _is_from_elsewhere(runtime, memory) else _without_marked(prompt)
            stated = [one for one in stated if own == prompt or one in own]
        if stated:
            await part(runtime, memory, stated)
        else:
            await _demote(runtime, memory)
            demoted.append(memory.id)
    if demoted:
        runtime.problems.report(
            "rules-demoted",
            "Standing preferences that came from a script, another agent or a paste are now"
            f" ordinary memories ({len(demoted)}): {' '.join(demoted[:_MOST_NAMED])}",
            "to keep one as a rule, run `claude-hooks rules add TEXT`;"
            " else `claude-hooks problems ack`",
            incident=True,
        )
        await schedule(runtime)  # for those that they had replaced


async def part(runtime: Runtime, turn: Memory, stated: list[str]) -> None:
    """The rule is stored first, so that a crash in between loses nothing."""
    memories, sources = runtime.service(Memories), rule_sources(turn.source) if turn.source else []
    # What was stated for every project has a memory of its own already.
    shared = " ".join(one.text for one in await memories.store.from_sources(sources[-1:]))
    rule = Memory(
        text=" ".join(one for one in stated if one not in shared),
        kind=kinds.RULE,
        project=turn.project,
        time=turn.time,
        session=turn.session,
        tags=turn.tags,
        source=next(iter(sources), None),
        pinned=turn.pinned,
        metadata={PARTED: True},
    )
    if rule.text:
        await memories.put([(rule, None)], update=False)
    prompt, _ = prompt_and_result(turn.text) or ("", "")
    stays_pinned = turn.pinned and (not rule.text or sentences_of(prompt) != stated)
    await memories.change(turn.id, lambda one: replace(one, kind="general", pinned=stays_pinned))
    await echoes.mark_tasks(runtime, turn.turns())


async def _is_from_elsewhere(runtime: Runtime, memory: Memory) -> bool:
    """By the turn's record, or by its transcript."""
    source = memory.source or ""
    turn = await runtime.service(Recorder).log.get(source)
    if turn and turn.unattended:
        return True
    session, _, key = source.partition("/")

    def by_transcript() -> bool:
        projects = paths.claude_folder() / "projects"
        named = [Path(turn.transcript)] if turn and turn.transcript else []
        found = named + [folder / f"{session}.jsonl" for folder in projects.glob("*/")]
        for path in [one for one in found if one.is_file()][:1]:
            for segment, _ in Transcript(str(path)).readings():
                if segment.id == key:
                    authors = {one.author for one in segment.utterances if one.role == "prompt"}
                    return segment.unattended or not authors & {"typed", "pasted"}
        return False

    return await asyncio.to_thread(by_transcript)


def _without_marked(prompt: str) -> str:
    """What the text itself shows not to be the user's. Mere doubt takes no rule away."""
    typed = typed_text(prompt)
    if author_by_opening(typed) != "typed":
        return ""
    text, pasted = without_paste_tags(typed)
    for start, end in reversed(pasted):
        text = f"{text[:start]}\n{text[end:]}"
    return text


async def _demote(runtime: Runtime, memory: Memory) -> None:
    """Its copy for every project goes into its history, and the rules that it replaced return."""
    memories = runtime.service(Memories)
    for one in [memory, *await memories.store.from_sources(rule_sources(memory.source or "")[-1:])]:
        if one.pinned:
            continue
        for old in one.history:
            if old.reason == "superseded":
                await memories.reinstate(one.id, old.id)
        ordinary = await memories.change(one.id, partial(_ordinary, memory.project))
        if ordinary and one is not memory:
            await memories.absorb(memory, ordinary, "merged")


def _ordinary(project: str, memory: Memory) -> Memory:
    metadata = memory.metadata | {kinds.STATEMENT: ""}
    return replace(memory, kind="general", project=project, metadata=metadata)
