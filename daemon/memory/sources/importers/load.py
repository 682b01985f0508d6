"""Redacting, placing and storing what the readers yield."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from claude_hooks.client.common.redact import redact
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.memory.classifiers.kinds import RULE, SUGGESTION, is_rule_or_suggestion
from claude_hooks.daemon.memory.rules import attendance
from claude_hooks.daemon.memory.rules.instruction_files import is_from_a_note
from claude_hooks.daemon.memory.sources.importers.earlier_notes import EarlierNotes
from claude_hooks.daemon.memory.sources.importers.project_names import (
    NOWHERE,
    UNMATCHED,
    ProjectNames,
)
from claude_hooks.daemon.memory.sources.importers.reader import Fault, Items, NoteNow, Skipped
from claude_hooks.daemon.memory.sources.markdown import pieces
from claude_hooks.daemon.memory.sources.mirror import mirror, source_of
from claude_hooks.daemon.memory.store.bulk_load import Forecast, Loader
from claude_hooks.daemon.memory.store.intake import accepted_tags, redacted
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.file_names import relative
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.memory.records import MAX_TEXT_BYTES, Memory

_AT_ONCE = 500
_FAULTS_NAMED = 100
_NO_PROJECT = "naming no project"


class Import:
    def __init__(
        self, runtime: Runtime, caller: Caller, placer: ProjectNames, dry_run: bool
    ) -> None:
        self._runtime = runtime
        self._caller, self._placer, self._dry_run = caller, placer, dry_run
        self._memories, self._loader = runtime.service(Memories), Loader(runtime)
        self._left_out: Counter[str] = Counter()
        self._faults: list[str] = []
        self._forecast, self._projects = Forecast(runtime), runtime.service(Projects)
        self._earlier, self._removed = EarlierNotes(runtime), 0
        self._rule_sources: list[str] = []  # of those from Claude Code's notes

    async def take(self, items: Items) -> None:
        prepared = _prepared(items)
        while batch := await asyncio.to_thread(lambda: list(islice(prepared, _AT_ONCE))):
            placed, outdated = [], []
            for item in batch:
                if isinstance(item, Fault):
                    self._faults.append(storable(item.message))
                elif isinstance(item, Skipped):
                    self._left_out[item.reason] += 1
                elif isinstance(item, NoteNow):
                    if await self._placer.place(item.project):
                        outdated += await self._earlier.outdated_by(item)
                elif project := await self._placer.place(item.project):
                    files = [relative(f, project.folder) for f in item.files if project.folder]
                    placed.append(replace(item, project=project.key, files=files or item.files))
                else:
                    self._left_out["under an opt-out marker"] += 1
            attendance.admit(self._caller, placed)
            async with attendance.command(self._runtime, self._caller, is_on_rules=False):
                await self._remove(outdated)
                await self._store(await self._beside_rules(list(map(self._earlier.placed, placed))))
            await self._caller.progress("Importing", self._loader.outcomes.total())

    async def _remove(self, copies: list[Memory]) -> None:
        is_attended = not attendance.is_unattended(self._caller)
        sources = {str(one.source) for one in copies if is_attended or one.kind != RULE}
        self._removed += len(sources)
        if sources and not self._dry_run:
            await mirror(self._memories, [], sources)

    async def _beside_rules(self, batch: list[Memory]) -> list[Memory]:
        """Without the rules from Claude Code's notes that need no memory of their own."""
        kept: list[Memory] = []
        for memory in batch:
            if is_from_a_note(memory) and is_rule_or_suggestion(memory):
                self._rule_sources.append(str(memory.source))
                kept += filter(None, [await self._beside_others(memory)])
            else:
                kept.append(memory)
        return kept

    async def _beside_others(self, rule: Memory) -> Memory | None:
        old = next(iter(await self._memories.store.from_sources([str(rule.source)])), None)
        if self._earlier.is_forgotten(rule):
            self._loader.outcomes["forgotten"] += 1
            return None
        if old and old.kind == RULE and rule.kind == SUGGESTION and old.text != rule.text:
            self._left_out[
                "a change to a rule, from an unattended session or untrusted folder"
            ] += 1
            return None
        if rule.project == NOWHERE or (old and (old.kind == RULE or old.text == rule.text)):
            return rule
        rule, twin = await self._earlier.compared(rule)
        if twin is None:
            return rule
        self._loader.outcomes["known"] += 1
        if not self._dry_run:
            await self._earlier.merge(rule, twin)
        await self._remove([old] if old and not (old.pinned or old.history) else [])
        return None

    async def _store(self, batch: list[Memory]) -> None:
        """What was imported before stays in its project, even if it would now go elsewhere."""
        found = await self._memories.store.from_sources([one.source or "" for one in batch])
        stored = {memory.source: memory for memory in found}
        new = [memory for memory in batch if memory.source not in stored]
        if unplaced := sum(memory.project == NOWHERE for memory in new):
            self._left_out[_NO_PROJECT] += unplaced
            new = [memory for memory in new if memory.project != NOWHERE]
        again = [replace(m, project=stored[m.source].project) for m in batch if m.source in stored]
        if self._dry_run:
            await self._foresee(new)
            same = (one.text == stored[one.source].text for one in again)
            self._loader.outcomes.update("known" if one else "updated" for one in same)
        else:
            await self._loader.load([(memory, None) for memory in new])
            updated = await mirror(self._memories, again) if again else []
            self._loader.outcomes.update(one.outcome for one in updated)

    async def _foresee(self, new: list[Memory]) -> None:
        for memory, outcome in zip(new, await self._forecast.outcomes(new), strict=True):
            self._loader.outcomes[outcome] += 1
            self._loader.projects.update([memory.project] if outcome == "added" else [])

    async def finish(self) -> Report:
        if not self._dry_run:
            await self._loader.finish()
        outcomes, projects = self._loader.outcomes, self._loader.projects
        for fault in self._faults[:_FAULTS_NAMED]:
            await self._caller.note(fault)
        counts = {
            "updated": outcomes["updated"],
            "known": outcomes["known"] + outcomes["differs"],
            "forgotten": outcomes["forgotten"],
            "skipped": len(self._faults),
        }
        labels = ("updated", "already stored", "left out: forgotten", "could not be read whole")
        lines = [f"{'Would import' if self._dry_run else 'Imported'} {counted(outcomes['added'])}."]
        shown = await self._projects.labeller()
        lines += [f"  {count:,} into {shown(key)}" for key, count in projects.most_common()]
        lines += [f"{n:,} {label}." for n, label in zip(counts.values(), labels, strict=True) if n]
        if self._removed:
            lines.append(f"{self._removed:,} removed: older copies of the notes or of their index.")
        lines += await self._on_rules()
        lines += [f"{count:,} left out: {reason}." for reason, count in self._left_out.items()]
        lines += [
            f"No one folder matches {key}; in it, run `claude-hooks project merge '{key}'`."
            for key in projects
            if key.startswith(UNMATCHED)
        ]
        if self._left_out[_NO_PROJECT]:
            lines.append(
                "To import those, run this again with --project DIR, or with --global to give them"
                " to every project. What is already stored stays where it is."
            )
        data = {
            "imported": outcomes["added"],
            **counts,
            "removed": self._removed,
            "projects": dict(projects),
        }
        details = {"left_out": dict(self._left_out), "errors": self._faults[:_FAULTS_NAMED]}
        return Report(data | details, "\n".join(lines), 1 if self._faults else 0)

    async def _on_rules(self) -> list[str]:
        stored = await self._memories.store.from_sources(self._rule_sources)
        kinds = Counter(one.kind for one in stored)
        if not (kinds[RULE] or kinds[SUGGESTION]):
            return []
        return [
            f"Rules from these notes: {kinds[RULE]:,} in force, {kinds[SUGGESTION]:,} suggested;"
            " see `claude-hooks rules`."
        ]


def _prepared(items: Items) -> Items:
    for item in items:
        if isinstance(item, Memory):
            safe = list(_redacted(item))
            yield from safe
            if not safe:
                yield Skipped("empty or all secret")
        else:
            yield item


def _redacted(memory: Memory) -> Iterator[Memory]:
    """A text over the limit becomes several memories."""
    text = redact(storable(memory.text).replace("\0", ""))
    fits = len(text.encode()) <= MAX_TEXT_BYTES
    source = memory.source or source_of("import", memory.project, text)
    for number, piece in enumerate(pieces(text, MAX_TEXT_BYTES if fits else MAX_TEXT_BYTES // 4)):
        yield replace(
            memory,
            text=piece,
            source=f"{source}.{number}" if number else source,
            tags=accepted_tags(["imported", *map(storable, memory.tags)]),
            **{name: redacted(getattr(memory, name)) for name in ("files", "metadata", "graph")},
        )
