"""Starting, resuming and ending turns, and holding the worker process while there is need."""

import asyncio
import shutil
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.core.debounce import Debouncer
from claude_hooks.daemon.core.processes.worker import Worker
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.decoding import storable
from claude_hooks.daemon.opinions.agent.archive import ConversationArchive
from claude_hooks.daemon.opinions.consultants import ConsultantsConfig, notes, panel, sandbox
from claude_hooks.daemon.opinions.consultants.council import Council
from claude_hooks.daemon.opinions.consultants.records import KIND, Consultation
from claude_hooks.daemon.opinions.consultants.run import Run
from claude_hooks.providers.errors import ProviderError


class Consultations:
    def __init__(self, runtime: Runtime) -> None:
        self.runs: dict[str, Run] = {}
        self.changing = asyncio.Lock()  # held from reading a record until its turn has begun
        self._runtime, self._archive = runtime, runtime.service(ConversationArchive)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._held: AsyncExitStack | None = None
        self._idle = Debouncer(runtime)
        self._has_resumed = False

    @property
    def is_loaded(self) -> bool:
        return self._held is not None

    async def start(self) -> None:
        """Also after a change of the config."""
        if self._runtime.config[ConsultantsConfig].service_mode == "always-on":
            await self._load()
        self._rest()
        async with self.changing:
            if not self._has_resumed:
                self._has_resumed = True
                await self._resume()

    async def stop(self) -> None:
        """Turns stay as running, and so are resumed."""
        await self._interrupt(*self._tasks)
        self._idle.cancel_all()
        self._has_resumed = False
        await self._free()

    async def find(self, sid: str) -> Consultation:
        if run := self.runs.get(sid := sid.strip().lower()):
            return run.record
        if record := await self._archive.load(KIND, storable(sid), Consultation):
            return record
        raise UserError(f"there is no consultation {sid}; see `claude-consultants list --all`")

    async def save(self, record: Consultation) -> None:
        await self._archive.save(KIND, record.id, record.project, record)

    async def begin(self, record: Consultation, env: Mapping[str, str]) -> Run:
        run = Run(self._runtime, record, env)
        await run.load()
        await run.save()
        self.runs[record.id] = run
        self._tasks[record.id] = self._runtime.spawn(self._sit(run))
        return run

    async def cancel(self, record: Consultation) -> None:
        turn = record.turns[-1]
        turn.status, turn.seconds = "cancelled", time.time() - turn.began
        await self._interrupt(record.id)
        await self.save(record)

    async def remove(self, sid: str) -> None:
        await self._interrupt(sid)
        await self._archive.remove(KIND, sid)
        await asyncio.to_thread(shutil.rmtree, sandbox.folder_of(self._runtime, sid), True)

    async def _resume(self) -> None:
        if not self._archive.database.path.exists():
            return
        days = self._runtime.config[ConsultantsConfig].kept_days
        for sid in await self._archive.older_than(KIND, 86400 * days):
            await self.remove(sid)
        for record in await self._archive.all(KIND, Consultation):
            if not (turn := record.turns[-1]).is_over and record.id not in self.runs:
                try:
                    await self.begin(record, {})
                except UserError as error:
                    turn.status, turn.error = "failed", str(error)
                    await self.save(record)

    async def _sit(self, run: Run) -> None:
        turn = run.turn
        try:
            await self._load()
            answer = await (panel.judge(run) if turn.claims else Council(run).answer())
            checked = await run.workspace.checked(answer)
            turn.answer, turn.citations = checked.text, checked.citations
            await notes.keep(run)
            turn.status = "done"
        except Exception as error:  # a boundary: the record says why
            is_ours = isinstance(error, UserError | ProviderError)
            turn.status, turn.error = "failed", str(error) if is_ours else cause_of(error)
        turn.seconds = time.time() - turn.began
        try:
            await run.save()
        finally:
            self._dismiss(run.record.id)

    async def _interrupt(self, *sids: str) -> None:
        for sid in filter(self._tasks.__contains__, sids):
            (task := self._tasks[sid]).cancel()
            await asyncio.wait([task])
            self._dismiss(sid)

    def _dismiss(self, sid: str) -> None:
        self._tasks.pop(sid, None)
        if run := self.runs.pop(sid, None):
            run.tell()
            self._rest()

    async def _load(self) -> None:
        self._idle.cancel_all()
        if self._held is None:
            self._held = AsyncExitStack()
            await self._held.enter_async_context(self._runtime.service(Worker).kept())

    def _rest(self) -> None:
        config = self._runtime.config[ConsultantsConfig]
        if self.is_loaded and config.service_mode != "always-on":
            self._idle.ask(None, config.idle_seconds, self._free)

    async def _free(self) -> None:
        if self._held and not self.runs:
            held, self._held = self._held, None
            await held.aclose()
            await self._archive.database.close()
