"""What the memory warnings add to the daemon."""

from collections.abc import Iterator

from claude_hooks.daemon.core.feature import Call, Check, Hook, Job, Listener, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.memory_warnings import MemoryWarningsConfig, refusals
from claude_hooks.daemon.guards.memory_warnings.guard import KEY, judge, note_passed
from claude_hooks.daemon.guards.memory_warnings.index import WarningIndex
from claude_hooks.daemon.guards.verdicts import guard
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.store.memories import is_running
from claude_hooks.daemon.memory.store.refusals import Refusals
from claude_hooks.daemon.turns.forgetting.stores import JobStore
from claude_hooks.daemon.turns.signals import TurnSettled
from claude_hooks.daemon.workspace import patterns

_TOOLS = "|".join(events.SHELL_TOOLS + events.EDIT_TOOLS)


async def _warm(runtime: Runtime, _: Call[events.SessionStart]) -> None:
    if is_running(runtime):
        runtime.service(WarningIndex).catch_up()


async def _start(runtime: Runtime) -> None:
    config = runtime.config[MemoryWarningsConfig]
    runtime.service(Refusals).are_stored_in_full = config.remember_refusals
    patterns.vet(runtime, KEY, config.risky_patterns)


async def _stop(runtime: Runtime) -> None:
    runtime.service(Refusals).are_stored_in_full = False


def _waiting(one: refusals.RefusedCall) -> Piece:
    text = f"{one.refused}\n{one.instead}"
    return Piece(
        text=text, project=one.project, session=one.session, turn=one.source, sources=one.turns
    )


def _checks(host: Host) -> Iterator[Check]:
    if not host.config[MemoryConfig].enabled:
        yield Check("memory_warnings", "memory is off", "run `claude-hooks enable memory`")


PARTS = Parts(
    hooks=[
        Hook(events.SessionStart, _warm, later=True),
        guard(judge, _TOOLS),
        Hook(events.PostToolUse, note_passed, _TOOLS),
    ],
    jobs=[Job(refusals.REFUSAL_JOB, refusals.RefusedCall, refusals.store)],
    listeners=[Listener(TurnSettled, refusals.note_turn)],
    stores=[JobStore(refusals.REFUSAL_JOB, refusals.RefusedCall, _waiting)],
    start=_start,
    stop=_stop,
    checks=_checks,
)
