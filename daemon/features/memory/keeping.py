"""Making memories of the turn log's turns, and taking them back."""

from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.rules import turns as rules
from claude_hooks.daemon.services.memory import kinds, summary
from claude_hooks.daemon.services.memory.config import MemoryConfig
from claude_hooks.daemon.services.memory.memories import TURNS_KEPT_UNTIL, Memories
from claude_hooks.daemon.services.memory.presentation import own_key
from claude_hooks.daemon.services.memory.staleness import footing
from claude_hooks.daemon.turns.erasure import erase_derived
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.recorder import Outcome
from claude_hooks.daemon.turns.selection import Selection, any_turn_of
from claude_hooks.providers.memory import anchors
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.tombstones import Tombstones
from claude_hooks.providers.memory.writing import Stored, Writer

from .reconcile import RECONCILE_JOB
from .worth import is_worth_keeping

SUBAGENT_TAG = "subagent"


class MemoryKeeper:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._memories = runtime.service(Memories)

    @property
    def tombstones(self) -> Tombstones:
        return self._memories.tombstones

    async def keep(self, turn: Turn, *, imported: bool) -> Outcome:
        runtime, store = self._runtime, self._memories.store
        await rules.take_from(runtime, turn, imported=imported)
        if not (turn.memory or is_worth_keeping(turn)):
            if not imported:
                log.info("skip session=%.8s: a chore", turn.session)
            return "chore"
        (own,) = await memories_of(runtime, turn)
        if turn.witnessed and not imported:  # else its files may be long past what it saw
            files = summary.files_of(turn.edited or turn.read, turn.folder)
            own.commit, own.sketches = await footing(runtime, turn.folder, files, {})
        if turn.memory:
            await self._revise(turn, own)
        # Only what is said now, or has grown, may replace a stored text or lift a tombstone.
        is_update = turn.witnessed or turn.memory is not None
        stored = await self._memories.put([(own, None)], update=is_update)
        await store.set_setting(TURNS_KEPT_UNTIL, str(turn.settled))
        await self._follow_up(turn, stored, imported)
        turn.memory = stored[0].id or turn.memory
        if stored[0].outcome == "forgotten":
            return "left out"
        return "stored" if stored[0].outcome == "added" else "known"

    async def is_pinned(self, turn: Turn) -> bool:
        return any(one.pinned for one in await self._memories.store.from_sources([turn.source]))

    async def withdraw(self, turn: Turn) -> None:
        await rules.withdraw(self._runtime, turn)
        store = self._memories.store
        made = await store.from_sources([turn.source])
        made += await store.anchored([anchors.derived_from(turn.source)], None)
        is_private = turn.left_out not in ("", "rewound")
        if made:
            await store.write(partial(_take_back, made, is_private))
            await self._memories.vectors.request()
        if made and is_private:
            await store.writer.scrub()
        names = [turn.source, any_turn_of(turn.session)] if is_private else [turn.source]
        await erase_derived(self._runtime, Selection(names=frozenset(names)))

    async def _revise(self, turn: Turn, new: Memory) -> None:
        """As it grew, its work may have moved, or its words have proved not to be the user's."""
        store = self._memories.store
        for old in await store.from_sources([turn.source]):
            if old.project != new.project:
                await store.write(partial(_move, old, new.project))
                await erase_derived(self._runtime, Selection(names=frozenset([turn.source])))

    async def _follow_up(self, turn: Turn, stored: list[Stored], imported: bool) -> None:
        ids = [one.id for one in stored if one.id]
        if not imported and (stored[0].outcome != "known" or stored[0].id != turn.memory):
            await self._runtime.seen.add(turn.session, "", list(map(own_key, ids)))
            log.info("store %s %s session=%.8s project=%s", *stored[0], turn.session, turn.project)
        is_new = stored[0].outcome in ("added", "updated")
        if not turn.agent and (is_new if imported else not turn.open):
            for one in ids:
                await self._runtime.jobs.add(RECONCILE_JOB, one, key=one)


async def memories_of(runtime: Runtime, turn: Turn) -> list[Memory]:
    time = datetime.fromtimestamp(turn.time, UTC)
    asked, form = "\n".join(turn.prompts), runtime.config[MemoryConfig].summary_format
    work = {"edited": bool(turn.edited), "recovered": turn.recovered}
    kind = await kinds.kind_of(runtime, "" if turn.agent else asked, turn.outcome, **work)
    memory = Memory(
        text=turn.edited_text or summary.text_of(turn, form, kind, time),
        kind=kind,
        project=(await runtime.service(Memories).project_named(turn.project)).key,
        time=time,
        session=turn.session or None,
        files=summary.files_of(turn.edited + turn.read, turn.folder),
        tags=[SUBAGENT_TAG] if turn.agent else [],
        source=turn.source,
    )
    return [memory]


def _move(memory: Memory, project: str, writer: Writer) -> None:
    writer.remove(memory.id)
    writer.put(replace(memory, project=project), None, update=True)


def _take_back(memories: list[Memory], is_private: bool, writer: Writer) -> None:
    """What they had merged with or superseded stands again."""
    ids = [memory.id for memory in memories]
    if is_private:
        writer.erase(ids)
    for memory in memories:
        writer.remove(memory.id)
        for old in memory.history:
            if old.reason != "edited":
                writer.put(old.as_memory(memory.project), None, update=True)
