"""Rules and suggestions as memories: laying one down, and taking one back.

A rule that is said again keeps its id, and the repeat goes into its history. So does the rule that
it replaced, which stands again if it is dropped.
"""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from claude_hooks.daemon.core.breaker import UnavailableError
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.rules import comparing, echoes, versions
from claude_hooks.daemon.memory.rules.notices import Notice, Notices
from claude_hooks.daemon.services.memory.classifier import Classifier
from claude_hooks.daemon.services.memory.kinds import RULE, RULE_KINDS, SUGGESTION
from claude_hooks.daemon.services.memory.memories import Memories
from claude_hooks.daemon.services.memory.presentation import keys_of
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory.records import Filter, Memory, Revision
from claude_hooks.providers.memory.text import prompt_and_result
from claude_hooks.providers.memory.tombstones import source_mark, text_mark
from claude_hooks.providers.memory.writing import Writer

_MOST_SUGGESTIONS = 30  # of a project; the oldest give way


class Rules:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._memories = runtime, runtime.service(Memories)
        self._store, self._notices = self._memories.store, runtime.service(Notices)
        self._lock = asyncio.Lock()

    async def of(self, projects: tuple[str, ...] | None) -> list[Memory]:
        """Rules and suggestions, newest first."""
        return await self._store.newest(Filter(projects, RULE_KINDS))

    async def lay_down(self, new: Memory, notice: Notice | None) -> Memory:
        """Returns the memory that now holds it. The user is told if that has become a rule."""
        async with self._lock:
            new = replace(new, id=secrets.token_hex(4))
            found = await self.of((new.project, GLOBAL))
            others = [one for one in found if not prompt_and_result(one.text)]
            if twin := await self._restated_by(new, others):
                return await self._repeat(twin, new, notice)
            if new.kind == SUGGESTION:
                own = [one for one in others if (one.kind, one.project) == (new.kind, new.project)]
                for oldest in own[_MOST_SUGGESTIONS - 1 :]:
                    await self._store.write(partial(_remove, oldest.id))
                return await self._put(new)
            if heir := _later_change(new, others):
                return await self._change(heir, partial(versions.having_replaced, new))
            if notice:
                await self._notices.prepare(new.id, notice)
            return await self._bring_into_force(await self._put(new), others)

    async def accept(self, suggestion: Memory, notice: Notice | None) -> Memory:
        if notice:
            await self._notices.prepare(suggestion.id, notice)
        return await self._bring_into_force(suggestion, await self.of((suggestion.project,)))

    async def drop(self, rule: Memory) -> Memory | None:
        """Its tombstones keep a rebuild or an import from making it again.

        Returns the rule that it had replaced.
        """
        own = versions.own(rule)
        marks = [text_mark(one.text, rule.project) for one in own]
        marks += [source_mark(one.source) for one in own if one.source]
        await self._store.write(lambda _: self._memories.tombstones.add(marks))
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

    async def _restated_by(self, new: Memory, others: list[Memory]) -> Memory | None:
        """A project's suggestion does not hide a rule for every project, nor the reverse."""
        fitting = [
            one
            for one in others
            if one.project == new.project or (one.kind == RULE and new.project != GLOBAL)
        ]
        try:
            texts = [one.text for one in (new, *fitting)] if fitting else []
            vectors = await self._runtime.service(Classifier).vectors(texts)
            cosines = [float(vector @ vectors[0]) for vector in vectors[1:]]
        except UnavailableError:
            cosines = [0] * len(fitting)
        pairs = sorted(zip(cosines, fitting, strict=True), key=lambda pair: -pair[0])
        return next((one for c, one in pairs if comparing.restates(new.text, one.text, c)), None)

    async def _repeat(self, twin: Memory, new: Memory, notice: Notice | None) -> Memory:
        is_confirmed = new.kind == RULE or _is_said_anew(twin, new)
        if new.source:
            repeat = replace(new, kind=twin.kind).as_revision("merged")
            twin = await self._change(
                twin, lambda one: replace(one, history=[repeat, *one.history])
            )
        if twin.kind == SUGGESTION and is_confirmed:
            return await self.accept(twin, notice)
        return twin

    async def _bring_into_force(self, rule: Memory, others: list[Memory]) -> Memory:
        if rule.kind != RULE:
            rule = await self._change(rule, lambda one: replace(one, kind=RULE))
        older = [one for one in _open_to_change(rule, others) if one.time <= rule.time]
        at = comparing.reversed_by(rule.text, [one.text for one in older])
        if at is not None:
            await self._store.write(partial(_supersede, rule.id, older[at]))
        await self._notices.load()
        await echoes.mark_tasks(self._runtime, rule.turns())
        log.info("rule %s project=%s", rule.id, rule.project)
        return (await self._store.get([rule.id]) or [rule])[0]

    async def _put(self, new: Memory) -> Memory:
        (stored,) = await self._memories.put([(new, None)])
        return (await self._store.get([stored.id]) or [new])[0]

    async def _change(self, rule: Memory, how: Callable[[Memory], Memory]) -> Memory:
        return await self._memories.change(rule.id, how) or rule


def _open_to_change(rule: Memory, others: list[Memory]) -> list[Memory]:
    """A project's exception leaves a rule for every project alone."""
    alike = (one for one in others if (one.kind, one.project) == (RULE, rule.project))
    return [one for one in alike if one.id != rule.id and not one.pinned]


def _later_change(new: Memory, others: list[Memory]) -> Memory | None:
    """An import can bring a rule that the user has changed since."""
    later = (one for one in _open_to_change(new, others) if one.time > new.time)
    return next((one for one in later if comparing.reversed_by(one.text, [new.text]) == 0), None)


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
