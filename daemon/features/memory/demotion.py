"""A migration: rules that release 0.2.0 made of a script's, an agent's or pasted words."""

import asyncio
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from claude_hooks.client import paths
from claude_hooks.daemon.claude.prompts import author_by_opening, typed_text
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.rules.turns import global_source
from claude_hooks.daemon.services.memory import kinds
from claude_hooks.daemon.services.memory.memories import Memories
from claude_hooks.daemon.turns.pasting import without_paste_tags
from claude_hooks.daemon.turns.reading import Transcript
from claude_hooks.daemon.turns.recorder import Recorder
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory.records import Filter, Memory
from claude_hooks.providers.memory.text import prompt_and_result

DEMOTION_JOB = "demotion"
_DONE = "rules-checked"  # a setting of memory.db, so that an older backup is checked in its turn
_MOST_NAMED = 10


async def schedule(runtime: Runtime) -> None:
    if not await runtime.service(Memories).store.setting(_DONE):
        await runtime.jobs.add(DEMOTION_JOB, None, key="")


async def demote_foreign_rules(runtime: Runtime, _: None) -> None:
    """Only where a record shows it. A rule that the user has pinned or edited stays."""
    store, demoted = runtime.service(Memories).store, []
    for memory in await store.newest(Filter(kinds=("preference",))):
        if memory.project == GLOBAL or memory.pinned or not memory.source:
            continue
        prompt, _result = prompt_and_result(memory.text) or ("", "")
        if kinds.is_foreign(memory) or not kinds.preferences_in(prompt):
            continue
        own_words = "" if await _is_from_elsewhere(runtime, memory) else _without_marked(prompt)
        if own_words != prompt and not kinds.preferences_in(own_words):
            await _demote(runtime, memory)
            demoted.append(memory.id)
    await store.set_setting(_DONE, "yes")
    if demoted:
        runtime.problems.report(
            "rules-demoted",
            "Standing preferences that came from a script, another agent or a paste are now"
            f" ordinary memories ({len(demoted)}): {' '.join(demoted[:_MOST_NAMED])}",
            "to keep one as a rule, run `claude-hooks memory edit ID --kind preference`;"
            " else `claude-hooks problems ack`",
            incident=True,
        )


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
    for one in [memory, *await memories.store.from_sources([global_source(memory.source or "")])]:
        if one.pinned:
            continue
        for old in one.history:
            if old.reason == "superseded":
                await memories.reinstate(one.id, old.id, "general")
        ordinary = await memories.change(one.id, partial(_ordinary, memory.project))
        if ordinary and one is not memory:
            await memories.absorb(memory, ordinary, "merged")


def _ordinary(project: str, memory: Memory) -> Memory:
    metadata = memory.metadata | {kinds.STATEMENT: ""}
    return replace(memory, kind="general", project=project, metadata=metadata)
