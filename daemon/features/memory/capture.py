"""The capture job: from witnessed events to one memory for each turn.

Only a turn that some hook saw is read from the transcript. One that ran under an opt-out is
therefore never stored, even if the opt-out is lifted later in the same session.
"""

import asyncio
import sys
import time

from ...claude.transcript import Turn
from ...core.log import log
from ...core.runtime import Runtime
from ...services.memory.barring import is_barred
from ...services.memory.ledger import Entry, Ledger
from ...services.memory.memories import Memories
from ...services.memory.moments import CAPTURE_JOB, Moment
from ...services.memory.safety import Scrubbers
from ...services.memory.signals import SessionSettled, TurnSettled
from ...services.memory.turns import TURNS_TO_LOOK_BACK, Sighting, absorb, locate, same_text
from ...turns.erasure import erase_derived
from ...turns.selection import Selection, any_turn_of
from ...workspace.projects import Projects
from .keeping import keep, withdraw
from .reports import keep_report

SCRUB_JOB = "scrub"
CHECKPOINT_SECONDS = 120  # a turn that is still open by then is stored as it stands
_ABANDONED_SECONDS = 24 * 3600


async def capture(runtime: Runtime, moment: Moment) -> None:
    await _Capture(runtime, moment).run()


class _Capture:
    def __init__(self, runtime: Runtime, moment: Moment) -> None:
        self._runtime = runtime
        self._moment = moment
        self._ledger = Ledger(runtime.database)
        self._scrubbers = runtime.service(Scrubbers)

    async def run(self) -> None:
        moment = self._moment
        if moment.kind in ("prompt", "machine"):
            await self._begin()
        elif moment.kind == "subagent":
            await keep_report(
                self._runtime,
                await self._new_entry(f"agent-{moment.prompt_id}", Turn()),
                moment.text,
            )
        elif moment.kind == "end":
            await self._end()
        else:
            session = None if moment.kind == "session-start" else moment.session
            for entry in await self._ledger.still_open(session):
                over = moment.kind == "session-end" or time.time() - entry.time > _ABANDONED_SECONDS
                await self._settle(entry, close=over)
            if moment.kind == "session-end":
                await self._runtime.tell(SessionSettled(moment.session))

    async def _begin(self) -> None:
        moment = self._moment
        if moment.kind == "machine":
            turn = Turn(prompt_id=moment.prompt_id, machine=True, launched_by=moment.text)
        else:
            turn = Turn(prompt_id=moment.prompt_id, prompts=[moment.text])
        entry = await self._ledger.for_prompt(moment.session, moment.prompt_id)
        if entry and (entry.time == moment.time or _holds_prompt(entry.turn, moment.text)):
            return  # both handled and spooled
        if entry and moment.prompt_id and (entry.open or turn.machine):
            absorb(entry.turn, turn)  # typed while the turn ran
        else:
            for earlier in await self._ledger.still_open(moment.session):
                await self._settle(earlier, close=True)
            fresh_id = moment.prompt_id and entry is None
            entry = await self._new_entry(moment.prompt_id if fresh_id else f"{moment.time}", turn)
        await self._ledger.save(entry)
        checkpoint = Moment(kind="checkpoint", session=moment.session, time=moment.time)
        await self._runtime.jobs.add(
            CAPTURE_JOB, checkpoint, key=moment.session, delay=CHECKPOINT_SECONDS
        )

    async def _end(self) -> None:
        moment = self._moment
        entry = await self._ledger.for_prompt(moment.session, moment.prompt_id)
        if entry:
            await self._settle(entry, close=True, size=moment.size, reply=moment.text)
        else:  # its prompt was not seen
            seen = await self._look(moment.transcript, moment.prompt_id, None, moment.size)
            turn = seen.turn or Turn(prompt_id=moment.prompt_id)
            entry = await self._owner_of(seen.turn, moment.transcript)
            if moment.prompt_id and not (entry or seen.exact or moment.text):
                return  # it ended before it reached the transcript, whose last turn is another
            entry = entry or await self._new_entry(turn.prompt_id or f"{moment.time}", turn)
            await self._complete(entry, seen.turn, close=True, reply=moment.text)
        await self._runtime.jobs.cancel(CAPTURE_JOB, moment.session)

    async def _settle(
        self, entry: Entry, *, close: bool, size: int = sys.maxsize, reply: str = ""
    ) -> None:
        """Reads what the transcript has of a witnessed turn, and stores the turn."""
        seen = await self._look(entry.transcript, entry.turn.prompt_id, entry, size)
        found = seen.turn
        if found and not seen.exact:
            if not any(_holds_prompt(found, prompt) for prompt in entry.turn.prompts):
                found = None
            elif (
                owner := await self._owner_of(found, entry.transcript)
            ) and owner.key != entry.key:
                await self._ledger.remove(entry)  # it was typed during the owner's turn
                entry = owner
        await self._complete(entry, found, close=close, reply=reply)

    async def _complete(self, entry: Entry, found: Turn | None, *, close: bool, reply: str) -> None:
        if found:
            absorb(entry.turn, found)
            entry.turn.start, entry.turn.end, entry.located = found.start, found.end, True
        reply = self._scrubbers.of(entry.session).again(reply)
        absorb(entry.turn, Turn(replies=[reply], folders=[self._moment.cwd] if reply else []))
        entry.open = entry.open and not close
        entry.answered = self._moment.time if reply else entry.answered
        if is_barred(self._runtime, entry):
            await self._bar(entry)
        elif entry.turn.prompts or not entry.turn.machine:
            await self._file_by_work(entry)
            entry.memory = await keep(self._runtime, entry) or entry.memory
        elif parent := await self._launcher_of(entry):
            absorb(parent.turn, entry.turn)  # background work belongs to the turn that began it
            await self._complete(parent, None, close=False, reply="")
        await self._ledger.save(entry)  # last: the cursor moves only after a good write
        if not entry.barred and not entry.turn.machine:
            await self._runtime.tell(TurnSettled(entry))

    async def _file_by_work(self, entry: Entry) -> None:
        moment, turn = self._moment, entry.turn
        if moment.start_folder and moment.session == entry.session and not entry.memory:
            project = await self._runtime.service(Projects).of_work(
                turn.folders[0], moment.start_folder, turn.edited, turn.read, {}, entry.time
            )
            entry.project, entry.folder = project.key, project.folder

    async def _bar(self, entry: Entry) -> None:
        if entry.memory:  # stored as it stood earlier
            await withdraw(self._runtime, entry)
        if entry.located or entry.memory:
            names = frozenset([entry.source, any_turn_of(entry.session)])
            await erase_derived(self._runtime, Selection(names=names))
        entry.turn = Turn(prompt_id=entry.turn.prompt_id)
        entry.barred, entry.located, entry.memory = True, False, None
        await self._ledger.save(entry)
        await self._runtime.jobs.add(SCRUB_JOB, None, key="")

    async def _look(self, path: str, prompt_id: str, entry: Entry | None, size: int) -> Sighting:
        session = entry.session if entry else self._moment.session
        if entry and entry.located:
            offset = entry.turn.start
        else:
            recent = await self._ledger.latest(session, 3)
            offset = max((e.turn.end for e in recent if e.transcript == path), default=0)
        scrubber = self._scrubbers.of(session)
        seen = await asyncio.to_thread(locate, path, prompt_id, offset, size, scrubber)
        log.debug("read %d bytes of %s", seen.bytes_read, path)
        if seen.unreadable:
            self._runtime.problems.report(
                "transcript",
                f"{seen.unreadable} unreadable lines of {path} were skipped",
                "none is needed; the rest was read",
                incident=True,
            )
        return seen

    async def _owner_of(self, turn: Turn | None, path: str) -> Entry | None:
        if turn is None:
            return None
        session = self._moment.session
        for entry in await self._ledger.latest(session, 3):
            same_place = entry.located and (entry.transcript, entry.turn.start) == (
                path,
                turn.start,
            )
            if same_place and entry.turn.prompts[:1] == turn.prompts[:1]:
                return entry
        return await self._ledger.for_prompt(session, turn.prompt_id)

    async def _launcher_of(self, entry: Entry) -> Entry | None:
        recent = await self._ledger.latest(entry.session, TURNS_TO_LOOK_BACK)
        call = entry.turn.launched_by
        launchers = [e for e in recent if call in e.turn.background_calls and not e.turn.machine]
        return launchers[0] if launchers else None

    async def _new_entry(self, key: str, turn: Turn) -> Entry:
        moment = self._moment
        project = await self._runtime.service(Memories).project(moment.cwd, moment.start_folder, {})
        absorb(turn, Turn(folders=[moment.cwd]))
        return Entry(
            session=moment.session,
            key=key,
            time=moment.time,
            transcript=moment.transcript,
            project=project.key,
            folder=project.folder,
            turn=turn,
        )


async def scrub_job(runtime: Runtime, _: None) -> None:
    """A job of its own, since the job that held a barred turn's text must be gone first."""
    await runtime.jobs.catch_up(CAPTURE_JOB, 5)
    await runtime.database.scrub()


def _holds_prompt(turn: Turn, prompt: str) -> bool:
    return any(same_text(prompt, held) for held in turn.prompts)
