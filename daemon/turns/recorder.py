"""Driving the state machine: every turn is admitted, logged and handed on here, and only here."""

import asyncio
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from claude_hooks.client.common.redact import knows_named, mask_named
from claude_hooks.client.common.session_facts import Following, is_unique
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.segment import Segment
from claude_hooks.daemon.turns import admission, machine
from claude_hooks.daemon.turns.admission import Policy
from claude_hooks.daemon.turns.facts import SessionFacts
from claude_hooks.daemon.turns.forgetting.erasure import Erasures, ErasureWatch
from claude_hooks.daemon.turns.forgetting.log_store import piece_of
from claude_hooks.daemon.turns.forgetting.rewriting import masked_event
from claude_hooks.daemon.turns.grouping import agent_key, key_of
from claude_hooks.daemon.turns.log import (
    TurnLog,
    by_call,
    by_id,
    by_last_line,
    by_parent,
    opening_prompt,
)
from claude_hooks.daemon.turns.machine import Edited, Event, LeftOut, Remove, Save
from claude_hooks.daemon.turns.record import HookNote, Turn
from claude_hooks.daemon.turns.signals import TurnBegan, TurnSettled
from claude_hooks.daemon.turns.text.preambles import REPEATS
from claude_hooks.daemon.turns.transcript_files import SegmentReading
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.memory.tombstones import Tombstones, source_mark

SCRUB_JOB = "scrub"

Outcome = Literal["stored", "known", "chore", "left out"]


class Keeper(Protocol):
    """Makes memories of turns. Unlike a listener's, its failure is tried again."""

    @property
    def tombstones(self) -> Tombstones: ...

    async def keep(self, turn: Turn, *, imported: bool) -> Outcome:
        """Sets `turn.memory`."""

    async def is_pinned(self, turn: Turn) -> bool: ...

    async def withdraw(self, turn: Turn) -> None:
        """Takes back all that was made from it."""


class Origin(Struct, frozen=True):
    """Where some events come from."""

    session: str
    transcript: str
    start_folder: str = ""
    imported: bool = False  # the user asked for it, so it need not have been followed
    ran_our_hooks: bool = False
    env: Mapping[str, str] = {}
    watch: ErasureWatch | None = None  # for what is forgotten while a long import runs


class RecordingPlan(Struct):
    """What some events come to. Making it changes nothing."""

    origin: Origin
    turns: machine.Turns
    actions: list[machine.Action]
    refused: list[Turn]  # new ones that no hook saw, and that get no record at all


class Recorder:
    def __init__(self, runtime: Runtime) -> None:
        self.log = TurnLog(runtime.database)
        self.facts = SessionFacts(runtime)
        self.lock = runtime.service(Erasures).recording
        self._runtime = runtime

    def start(self, policy: Policy, keeper: Keeper) -> None:
        """Again at each change of the config."""
        self.policy, self._keeper = policy, keeper
        self.facts.load(following=policy.capture)

    async def record(
        self,
        origin: Origin,
        events: Sequence[Event] = (),
        readings: Sequence[SegmentReading] = (),
        *,
        settle_open: bool = False,
    ) -> dict[str, Outcome]:
        """By key. With `settle_open`, turns that have not ended are stored as they stand."""
        async with self.lock:
            if not origin.imported:
                self._follow_from_first_sign(origin, events, readings)
            plan = await self.plan(origin, events, readings)
            return await self._carry_out(plan, settle_open)

    async def plan(
        self, origin: Origin, events: Sequence[Event], readings: Sequence[SegmentReading]
    ) -> RecordingPlan:
        events = [*events, *(reading.segment for reading in readings)]
        if knows_named():  # an import or a recovery may have read these before one was named
            events = await asyncio.to_thread(masked_event, events, mask_named)
        before = await self.log.in_play(origin.session, set(_links_in(events)))
        turns, actions = machine.advance(origin.session, before, events)
        changed = [one.turn for one in actions if isinstance(one, Save) and _needs_judging(one)]
        for turn in changed:
            _locate(turn, origin)
        unasked = {one.key for one in changed if await self._is_unasked(one, origin, before)}
        judged = [turn for turn in changed if turn.key not in unasked]
        if origin.watch and origin.watch.selections:
            await self._mark_as_forgotten(judged, origin.watch, origin.env)
        rewound = [turn for turn in judged if turn.branch_state == "rewound"]
        pinned = {turn.key for turn in rewound if await self._keeper.is_pinned(turn)}
        verdicts = await asyncio.to_thread(self._verdicts, judged, readings, origin, pinned)
        if not verdicts and not unasked:
            return RecordingPlan(origin, turns, actions, [])

        turns, actions = machine.advance(origin.session, before, [*events, *verdicts])
        unseen = [
            one for key, one in turns.items() if key not in before and not one.was_seen_by_a_hook
        ]
        refused = [one for one in unseen if one.left_out not in ("", "rewound")]
        dropped = {one.key for one in refused}
        dropped |= {one.key for one in unseen if {one.key, machine.launcher_key(one)} & unasked}
        turns = {key: turn for key, turn in turns.items() if key not in dropped}
        for turn in turns.values():
            _locate(turn, origin)
        return RecordingPlan(
            origin, turns, [one for one in actions if one.turn.key not in dropped], refused
        )

    async def close(self, origin: Origin, keys: Sequence[str]) -> dict[str, Outcome]:
        """For turns that no event will end."""
        notes = [HookNote(kind="close", prompt_id=key, time=time.time()) for key in keys]
        return await self.record(origin, notes) if notes else {}

    async def thaw(self, source: str) -> None:
        """Lets its transcript fill in the record of a turn from an older release."""
        async with self.lock:
            if turn := await self.log.get(source):
                turn.frozen = False
                await self.log.save(turn)

    async def settle_again(self, source: str, *, imported: bool = False) -> Outcome | None:
        """For a turn whose memory has been lost."""
        async with self.lock:
            turn = await self.log.get(source)
            if turn is None or turn.left_out:
                return None
            return await self._settle(turn, Origin(turn.session, "", imported=imported))

    async def edit(self, source: str, project: str, text: str, prompt: str, result: str) -> None:
        """The user has rewritten its memory, and all else that was made from it follows."""
        async with self.lock:
            if (turn := await self.log.get(source)) and not turn.left_out:
                edit = Edited(turn.key, text, prompt, result)
                edited = machine.advance(turn.session, {turn.key: turn}, [edit])[0][turn.key]
                edited.settled, edited.project = turn.settled or 0, turn.project or project
                await self.log.save(edited)
                await self._runtime.tell(TurnSettled(edited))

    async def place(self, turn: Turn, env: Mapping[str, str]) -> None:
        """Sets its project. One whose folder has gone since stays where it was filed."""
        if turn.project and not await asyncio.to_thread(os.path.isdir, turn.cwd):
            return
        cwd, start = (_real(folder) for folder in (turn.cwd, turn.start_folder or turn.cwd))
        projects = self._runtime.service(Projects)
        project = await projects.of_work(cwd, start, turn.edited, turn.read, env, turn.time)
        turn.project, turn.folder = project.key, project.folder

    def _follow_from_first_sign(
        self, origin: Origin, events: Sequence[Event], readings: Sequence[SegmentReading]
    ) -> None:
        """The first turn that a hook saw, or in which one said that it could not be saved."""
        heard = {event.prompt_id for event in events if isinstance(event, HookNote)}
        for segment, reach in readings:
            was_lost = any(map(self.facts.tells_of_loss, reach.hook_notices))
            if not segment.agent and (was_lost or segment.id in heard):
                following = Following(segment.start, missed_start=False)
                self.facts.follow(origin.session, origin.transcript, following)

    async def _is_unasked(self, turn: Turn, origin: Origin, known: machine.Turns) -> bool:
        """It is a fork's copy, or it ran before its session was followed."""
        if turn.was_seen_by_a_hook or turn.key in known or turn.agent:
            return False
        if not (
            origin.imported or self.facts.covers(turn.session, turn.segments[0].start, turn.time)
        ):
            return True
        return is_unique(turn.key) and await self.log.is_in_another_session(turn.session, turn.key)

    async def _mark_as_forgotten(
        self, turns: list[Turn], watch: ErasureWatch, env: Mapping[str, str]
    ) -> None:
        """They would have been forgotten too, had the import reached them sooner."""
        for turn in turns:
            await self.place(turn, env)
        marks = [source_mark(one.source) for one in turns if watch.has_forgotten(piece_of(one))]
        await asyncio.to_thread(self._keeper.tombstones.add, marks)

    def _verdicts(
        self,
        turns: list[Turn],
        readings: Sequence[SegmentReading],
        origin: Origin,
        pinned: set[str],
    ) -> list[LeftOut]:
        reaches = {key_of(reading.segment): reading.reach for reading in readings}
        verdicts = []
        for turn in turns:
            reason = admission.verdict(
                turn,
                [reaches[key] for key in map(key_of, turn.segments) if key in reaches],
                self.policy,
                self.facts,
                self._keeper.tombstones,
                ran_our_hooks=origin.ran_our_hooks,
                is_pinned=turn.key in pinned,
            )
            if reason:
                verdicts.append(LeftOut(turn.key, reason))
        return verdicts

    async def _carry_out(self, plan: RecordingPlan, settle_open: bool) -> dict[str, Outcome]:
        """A turn is logged only after its memory is stored, so a failure leaves it to be redone."""
        outcomes: dict[str, Outcome] = {turn.key: "left out" for turn in plan.refused}
        self._note_opt_outs(plan)
        for removal in (one for one in plan.actions if isinstance(one, Remove)):
            await self._keeper.withdraw(removal.turn)
            await self.log.remove(removal.turn.session, removal.turn.key)

        saves = {one.turn.key: one for one in plan.actions if isinstance(one, Save)}
        for turn in sorted(plan.turns.values(), key=_in_order):
            is_due = turn.settled is None and (settle_open or not turn.open or bool(turn.memory))
            if turn.left_out or turn.machine:
                if turn.key in saves:
                    await self._leave_out(turn, saves[turn.key].before)
                    outcomes |= {} if turn.machine else {turn.key: "left out"}
            elif is_due and (turn.utterances or turn.commands or turn.edited):
                outcomes[turn.key] = await self._settle(turn, plan.origin)
            elif turn.key in saves:
                await self._log_unsettled(turn, plan.origin)
        return outcomes

    def _note_opt_outs(self, plan: RecordingPlan) -> None:
        """So that it stays out when its marker is gone, or the log is lost."""
        left_out = [one.turn for one in plan.actions if isinstance(one, Save)]
        # In a session that was opted out, a turn that no hook has passed on yet may still be.
        if not self.facts.is_opted_out(plan.origin.session):
            left_out += plan.refused
        for turn in () if plan.origin.imported else left_out:
            if turn.left_out == "opted out":
                for prompt_id in admission.prompt_ids(turn):
                    self.facts.opt_out(turn.session, prompt_id)
        self.facts.write_held()

    async def _leave_out(self, turn: Turn, before: Turn | None) -> None:
        if before and not before.left_out and not before.machine:
            log.info("withdraw session=%.8s: %s", turn.session, turn.left_out)
            before.left_out = turn.left_out
            await self._keeper.withdraw(before)
        turn.memory = turn.step = None
        await self.log.save(machine.without_text(turn) if turn.machine else turn)
        if turn.left_out not in ("", "rewound"):
            await self._runtime.jobs.add(SCRUB_JOB, None, key="")

    async def _log_unsettled(self, turn: Turn, origin: Origin) -> None:
        if turn.open:
            await self._find_preamble(turn, origin)
            await self.place(turn, origin.env)
        await self.log.save(turn)
        if turn.open and not turn.agent and not origin.imported:
            await self._runtime.tell(TurnBegan(turn))

    async def _settle(self, turn: Turn, origin: Origin) -> Outcome:
        await self._find_preamble(turn, origin)
        await self.place(turn, origin.env)
        turn.settled = time.time()
        outcome = await self._keeper.keep(turn, imported=origin.imported)
        await self.log.save(turn)
        if not turn.agent and not origin.imported:  # an import tells of its turns when it ends
            await self._runtime.tell(TurnSettled(turn))
        return outcome

    async def _find_preamble(self, turn: Turn, origin: Origin) -> None:
        if turn.preamble or turn.frozen:
            return
        turn.preamble, earlier = await self.log.preamble_of(opening_prompt(turn))
        # Within one session it may be a text that the user pasted again, so its first copies stay.
        if len({turn.session, *(session for session, _ in earlier)}) < REPEATS:
            return
        for session, key in earlier:
            other = await self.log.get(f"{session}/{key}")
            if other and other.source != turn.source and not (other.preamble or other.left_out):
                other.preamble = turn.preamble
                if other.settled is None or other.frozen:
                    await self.log.save(other)
                else:
                    await self._settle(other, origin)


def _links_in(events: Sequence[Event]) -> Iterator[str]:
    for event in events:
        if isinstance(event, HookNote):
            yield from map(by_id, (event.prompt_id, agent_key(event.agent)))
            yield by_call(event.launched_by)
        elif isinstance(event, Segment):
            yield from map(by_id, (event.id, key_of(event)))
            yield by_call(event.launched_by)
            if event.parent and not event.agent:
                yield from (by_parent(event.parent), by_last_line(event.parent))
        else:
            yield by_id(event.key)


def _needs_judging(save: Save) -> bool:
    """A marker that is put down later does not take back a turn that had ended."""
    turn = save.turn
    return turn.left_out in ("", "rewound") and (turn.settled is None or turn.open)


def _locate(turn: Turn, origin: Origin) -> None:
    if turn.left_out in ("", "rewound"):
        turn.transcript = origin.transcript or turn.transcript
        turn.start_folder = turn.start_folder or origin.start_folder or turn.cwd


def _in_order(turn: Turn) -> tuple[bool, float]:
    """By place, since the furthest turn in the log is where the next reading begins."""
    if turn.segments and not turn.agent:
        return False, turn.segments[0].start
    return True, turn.time


def _real(folder: str) -> str:
    return os.path.realpath(folder.replace("\0", "") or "/")
