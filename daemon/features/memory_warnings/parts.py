"""What the memory warnings add to the daemon."""

from collections.abc import Iterator

from ...claude import events
from ...core.feature import Call, Check, Hook, Job, Listener, Parts
from ...core.host import Host
from ...core.runtime import Runtime
from ...services import patterns
from ...services.guarding import guard
from ...services.memory.memories import is_running
from ...turns.selection import Piece
from ...turns.signals import TurnSettled
from ...turns.stores import Jobs
from . import MemoryWarningsConfig, refusals, warning
from .index import Index

_TOOLS = "|".join(events.SHELL_TOOLS + events.EDIT_TOOLS)


async def _warm(runtime: Runtime, _: Call[events.SessionStart]) -> None:
    if is_running(runtime):
        runtime.service(Index).catch_up()


async def _start(runtime: Runtime) -> None:
    patterns.vet(runtime, warning.KEY, runtime.config[MemoryWarningsConfig].risky_patterns)


def _waiting(one: refusals.Refusal) -> Piece:
    text = f"{one.refused}\n{one.instead}"
    return Piece(
        text=text, project=one.project, session=one.session, turn=one.source, sources=one.turns
    )


def _checks(host: Host) -> Iterator[Check]:
    if not host.config.values()["memory.enabled"]:
        yield Check("memory_warnings", "memory is off", "run `claude-hooks enable memory`")


PARTS = Parts(
    hooks=[
        Hook(events.SessionStart, _warm, later=True),
        guard(warning.judge, _TOOLS),
        Hook(events.PostToolUse, warning.note_passed, _TOOLS),
    ],
    jobs=[Job(refusals.REFUSAL_JOB, refusals.Refusal, refusals.store)],
    listeners=[Listener(TurnSettled, refusals.note_turn)],
    stores=[Jobs(refusals.REFUSAL_JOB, refusals.Refusal, _waiting)],
    start=_start,
    checks=_checks,
)
