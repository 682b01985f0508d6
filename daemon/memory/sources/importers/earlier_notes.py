"""Fitting Claude Code's own notes to what is stored already: earlier imports, and rules."""

import asyncio
import os
import secrets
from functools import partial

from msgspec.structs import replace

from claude_hooks.client.common.builtin_memory import INDEX, pointer_in
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.kinds import RULE, SUGGESTION, is_rule_or_suggestion
from claude_hooks.daemon.memory.rules import comparison
from claude_hooks.daemon.memory.rules.instruction_files import (
    WRITTEN_DOWN,
    instruction_of,
    is_from_a_note,
)
from claude_hooks.daemon.memory.sources.importers.builtin_notes import ORIGIN
from claude_hooks.daemon.memory.sources.importers.reader import NoteNow
from claude_hooks.daemon.memory.store import offline
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.sentences import sentences_of
from claude_hooks.daemon.memory.text.stances import Stance, words_of
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory.records import Filter, Memory

# Of a memory's words, the share that a file must hold for the memory to be its older copy.
_IN_THE_SAME_FILE, _IN_A_RENAMED_FILE = 0.6, 0.9
_FEWEST_SHARED_WORDS = 3


class EarlierNotes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._memories = runtime, runtime.service(Memories)
        self._by_path: dict[str, list[Memory]] | None = None
        self._projects: dict[str, str] = {}  # by path
        self._gone: list[str] = []  # paths

    async def outdated_by(self, note: NoteNow) -> list[Memory]:
        """Text that has merely left the notes stays with us, but a rule that has left them ends."""
        by_path, words = await self._stored(), set(words_of(note.text))
        if own := by_path.get(note.path, []):
            self._projects[note.path] = own[0].project
        found = [
            one
            for one in own
            if one.source not in note.sources
            and (is_rule_or_suggestion(one) or _share_in(words, one) >= _IN_THE_SAME_FILE)
        ]
        for path in self._gone:
            if os.path.dirname(path) == os.path.dirname(note.path) and not own:
                found += [m for m in by_path[path] if _share_in(words, m) >= _IN_A_RENAMED_FILE]
        return [one for one in found if not (one.pinned or one.history)]

    def placed(self, memory: Memory) -> Memory:
        """A new part of a note goes where the rest of it went."""
        project = self._projects.get(memory.metadata.get("path", ""), memory.project)
        return replace(memory, project=project)

    def is_forgotten(self, rule: Memory) -> bool:
        """Also if the section from which it was parted is."""
        section = replace(rule, source=str(rule.source).partition(".")[0])
        return any(self._memories.is_forgotten(one, rule.project) for one in (rule, section))

    async def compared(self, new: Memory) -> tuple[Memory, Memory | None]:
        """With the rule that says it already, as when we too heard the user say it.

        One that may go against a rule, or nearly repeats it, becomes a suggestion.
        """
        standing = await self._memories.store.standing(Filter((new.project, GLOBAL), (RULE,)))
        rules = [one for one in standing if one.kind == RULE and one.source != new.source]
        rules = [one for one in rules if not one.author]
        texts = list(map(instruction_of, rules))
        relations = await comparison.relations(self._runtime, instruction_of(new), texts)
        for rule, relation in zip(rules, relations, strict=True):
            is_changed = any(o.source == new.source and o.reason != "merged" for o in rule.history)
            if not is_changed and (relation == "repeats" or _was_written_into(new, rule)):
                return new, rule
        pairs = zip(rules, relations, strict=True)
        is_doubtful = any(relation and not is_from_a_note(rule) for rule, relation in pairs)
        return replace(new, kind=SUGGESTION) if is_doubtful else new, None

    async def merge(self, new: Memory, rule: Memory) -> None:
        """The note's words and reason go into the rule's history."""
        if not any((old.source, old.text) == (new.source, new.text) for old in rule.history):
            await self._memories.change(rule.id, partial(_with_repeat, new))

    async def _stored(self) -> dict[str, list[Memory]]:
        if self._by_path is None:
            by_path: dict[str, list[Memory]] = {}
            for memory in await self._memories.store.reader.run(offline.of_origin, ORIGIN):
                if (memory.source or "").startswith(f"{ORIGIN}:"):
                    by_path.setdefault(str(memory.metadata.get("path")), []).append(memory)
            self._by_path = by_path
            self._gone = await asyncio.to_thread(
                lambda: [path for path in by_path if not os.path.exists(path)]
            )
        return self._by_path


def _share_in(words: set[Stance], memory: Memory) -> float:
    """Of what it says itself, which is neither its citation nor a line of the index."""
    lines = memory.text.split("\n")[0 if is_rule_or_suggestion(memory) else 1 :]
    if os.path.basename(memory.metadata["path"]) == INDEX:
        lines = [line for line in lines if not pointer_in(line)]
    own = set(words_of("\n".join(line for line in lines if not line.startswith("In short: "))))
    return len(own & words) / len(own) if own else 1


def _was_written_into(note: Memory, rule: Memory) -> bool:
    """On hearing the rule, Claude wrote the note's text, its summary or its line of the index."""
    line, instruction = str(rule.metadata.get(WRITTEN_DOWN, "")), instruction_of(note)
    if len(sentences_of(instruction)) > 1:
        return False  # it may lay down more than that one rule
    if pointer := pointer_in(line):
        return pointer.file == os.path.basename(str(note.metadata["path"]))
    written = set(words_of(line.removeprefix("description:")))
    shared = written.intersection(words_of(instruction))
    return len(shared) >= _FEWEST_SHARED_WORDS and written.issubset(words_of(note.text))


def _with_repeat(new: Memory, rule: Memory) -> Memory:
    repeat = replace(new, id=secrets.token_hex(4), kind=RULE).as_revision("merged")
    return replace(rule, history=[repeat, *(o for o in rule.history if o.source != new.source)])
