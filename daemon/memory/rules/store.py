"""Rules and suggestions as memories: laying one down, and taking one back.

A rule that is said again keeps its id, and the repeat goes into its history. So does the rule that
it replaced, which stands again if it is dropped.
"""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.kinds import RULE, RULE_KINDS, SUGGESTION
from claude_hooks.daemon.memory.rules import comparison, echoes, versions
from claude_hooks.daemon.memory.rules.comparison import Relation
from claude_hooks.daemon.memory.rules.notices import Notice, Notices
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.presentation import keys_of
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory.records import Filter, Memory, Revision
from claude_hooks.providers.memory.text import prompt_and_result
from claude_hooks.providers.memory.tombstones import source_mark, text_mark
from claude_hooks.providers.memory.writer import Writer

_MOST_SUGGESTIONS = 30  # of a project; the oldest give way


class Rules:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._memories = runtime, runtime.service(Memories)
        self._store, self._notices = self._memories.store, runtime.service(Notices)
        self._lock = asyncio.Lock()

    async def of(self, projects: tuple[str, ...] | None) -> list[Memory]:
        """The user's own rules and suggestions, newest first."""
        found = await self._store.newest(Filter(projects, RULE_KINDS))
        return [one for one in found if not one.author]

    async def of_others(self, projects: tuple[str, ...] | None) -> list[Memory]:
        return [one for one in await self._store.newest(Filter(projects, (RULE,))) if one.author]

    async def lay_down(
        self, new: Memory, notice: Notice | None, *, may_confirm: bool = False
    ) -> Memory:
        """Returns the memory that now holds it. The user is told if that has become a rule.

        With `may_confirm`, a suggestion that repeats another makes a rule.
        """
        async with self._lock:
            new = replace(new, id=secrets.token_hex(4))
            others = await self._beside(new)
            # A project's rule or suggestion does not hide a rule for every project.
            own = [one for one in others if one.project == new.project]
            rules = [one for one in others if one.kind == RULE]
            suggestions = [one for one in own if one.kind == SUGGESTION]
            related = await self._related(new, rules) + await self._related(new, suggestions)

            def confirms(one: Memory) -> bool:
                is_repeat = may_confirm and _is_said_anew(one, new)
                return one.kind == SUGGESTION and (new.kind == RULE or is_repeat)

            if twin := next((one for one, how in related if how == "repeats"), None):
                is_confirmed, twin = confirms(twin), await self._repeat(twin, new)
                return await self.accept(twin, notice) if is_confirmed else twin
            # In other words, the newer ones stand, in case they do not mean quite the same.
            for one in [one for one, how in related if how == "may repeat" and confirms(one)][:1]:
                history = [replace(one, kind=RULE).as_revision("merged"), *one.history]
                new = replace(new, kind=RULE, history=history)
            if new.kind == SUGGESTION:
                for oldest in suggestions[_MOST_SUGGESTIONS - 1 :]:
                    await self._store.write(partial(_remove, oldest.id))
                return await self._put(new)
            if not new.history and (heir := await self._later_change(new, rules)):
                return await self._change(heir, partial(versions.having_replaced, new))
            if notice:
                await self._notices.prepare(new.id, notice)
            # Storing it takes away a suggestion that is in its history.
            return await self._bring_into_force(await self._put(new))

    async def accept(self, suggestion: Memory, notice: Notice | None) -> Memory:
        if notice:
            await self._notices.prepare(suggestion.id, notice)
        return await self._bring_into_force(suggestion)

    async def drop(self, rule: Memory) -> Memory | None:
        """Its tombstones keep a rebuild or an import from making it again.

        Returns the rule that it had replaced.
        """
        own = versions.own(rule)
        marks = [text_mark(one.text, rule.project) for one in own]
        marks += [source_mark(one.source) for one in own if one.source]
        await self._store.write(lambda _: self._memories.tombstones.add(marks))
        if rule.author:  # what it replaced was its author's to replace, and does not come back
            return await self.take_back(rule, lambda _: True)
        await self.end_wordings(rule)
        texts = {one.text for one in own}  # it may have been said, replaced, and said again
        return await self.take_back(rule, lambda version: version.text in texts)

    async def end_wordings(self, rule: Memory) -> None:
        """So that a rebuild neither makes them again nor gives their turns as if they held."""
        marks = []
        for one in versions.own(rule):
            marks += [echoes.ended_mark(turn, one.text) for turn in rule.turns()]
            if one.source and rule.kind == RULE:
                marks.append(echoes.ended_mark(one.source))
        await self._store.write(lambda _: self._memories.tombstones.add(marks))

    async def take_back(
        self, rule: Memory, goes: Callable[[Memory | Revision], bool]
    ) -> Memory | None:
        """Some of its versions. If it goes itself, a repeat or the rule before takes its place."""
        left = await self._store.write(partial(_take_back, rule.id, goes))
        await self._memories.vectors.request()
        await self._runtime.seen.drop(keys_of(rule.id) if goes(rule) else [])
        return left

    async def _beside(self, rule: Memory) -> list[Memory]:
        found = await self.of((rule.project, GLOBAL))
        return [one for one in found if one.id != rule.id and not prompt_and_result(one.text)]

    async def _related(self, new: Memory, others: list[Memory]) -> list[tuple[Memory, Relation]]:
        found = await comparison.relations(self._runtime, new.text, [one.text for one in others])
        return list(zip(others, found, strict=True))

    async def _later_change(self, new: Memory, rules: list[Memory]) -> Memory | None:
        """An import can bring a rule that the user has changed since, perhaps more than once."""
        for later in (one for one in rules if _may_replace(one, new) and not one.pinned):
            between = [old for old in versions.replaced_by(later) if new.time <= old.time]
            for text in (later.text, *(old.text for old in between)):
                if await comparison.relations(self._runtime, text, [new.text]) == ["replaces"]:
                    return later
        return None

    async def _repeat(self, twin: Memory, new: Memory) -> Memory:
        if not new.source:
            return twin
        repeat = replace(new, kind=twin.kind).as_revision("merged")
        return await self._change(twin, lambda one: replace(one, history=[repeat, *one.history]))

    async def _bring_into_force(self, rule: Memory) -> Memory:
        """To remove a rule wrongly is worse than to keep two, so it must go against just one."""
        rules = [one for one in await self._beside(rule) if one.kind == RULE]
        related = await self._related(rule, rules)
        sure = [one for one, how in related if how == "replaces" and _may_replace(rule, one)]
        replaced = sure[0] if len(sure) == 1 else None
        opposed = (one for one, how in related if how in ("replaces", "may disagree"))
        rivals = [one.id for one in opposed if one is not replaced]
        noted = {versions.RIVALS: rivals} if rivals else {}
        if rule.kind != RULE or noted:
            rule = await self._change(
                rule, lambda one: replace(one, kind=RULE, metadata=one.metadata | noted)
            )
        if replaced:
            await self._store.write(partial(_supersede, rule.id, replaced))
        await self._notices.load()
        await echoes.mark_tasks(self._runtime, rule.turns())
        log.info("rule %s project=%s", rule.id, rule.project)
        return (await self._store.get([rule.id]) or [rule])[0]

    async def _put(self, new: Memory) -> Memory:
        (stored,) = await self._memories.put([(new, None)])
        return (await self._store.get([stored.id]) or [new])[0]

    async def _change(self, rule: Memory, how: Callable[[Memory], Memory]) -> Memory:
        return await self._memories.change(rule.id, how) or rule


def _may_replace(newer: Memory, older: Memory) -> bool:
    """A project's exception leaves a rule for every project alone."""
    return newer.project == older.project and older.time <= newer.time and not older.pinned


def _is_said_anew(suggestion: Memory, repeat: Memory) -> bool:
    """In another turn, and not by a prompt that was broken off and sent once more."""
    is_resent = (suggestion.session, suggestion.text) == (repeat.session, repeat.text)
    turns = set(repeat.turns())
    return bool(turns) and not is_resent and turns.isdisjoint(suggestion.turns())


def _remove(rule_id: str, writer: Writer) -> None:
    writer.remove(rule_id)


def _supersede(rule_id: str, older: Memory, writer: Writer) -> None:
    if writer.change(rule_id, partial(versions.having_replaced, older)):
        writer.remove(older.id)


def _take_back(
    rule_id: str, goes: Callable[[Memory | Revision], bool], writer: Writer
) -> Memory | None:
    if not (rule := writer.get(rule_id)):
        return None
    writer.erase([one.id for one in rule.versions() if goes(one)])
    if not goes(rule):
        return writer.get(rule_id)
    heir = versions.successor(rule, goes)
    return writer.adopt(heir, None)[0] if heir else None
