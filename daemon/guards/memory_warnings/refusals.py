"""Remembering what the user refused, and what worked instead."""

import msgspec

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.guards.memory_warnings import MemoryWarningsConfig
from claude_hooks.daemon.guards.memory_warnings.guard import REFUSED, SUBJECT_CHARS
from claude_hooks.daemon.guards.verdicts import quoted
from claude_hooks.daemon.memory.classifiers import kinds
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.turns.corrections import corrections_in
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.turns.signals import TurnSettled
from claude_hooks.daemon.workspace.shell import scripts
from claude_hooks.daemon.workspace.shell.model import CommandContext, TooLargeError
from claude_hooks.providers.memory.anchors import DERIVED_FROM
from claude_hooks.providers.memory.records import Memory

REFUSAL_JOB = "refusal"
_LOOKING = frozenset(
    "cat cd echo file find grep head less ls pwd rg sed stat tail test tree wc which du".split()  # noqa: SIM905
)
_LOOKING_WITH_GIT = ("status", "diff", "log", "show")


class RefusedCall(msgspec.Struct):
    """A job's payload, and so a stored format. Its text is redacted."""

    source: str
    session: str
    project: str
    time: float
    is_edit: bool
    refused: str
    instead: str = ""
    turns: list[str] = []  # that it is made from


async def note_turn(runtime: Runtime, signal: TurnSettled) -> None:
    if not runtime.config[MemoryWarningsConfig].remember_refusals:
        return
    turn = signal.turn
    before = await TurnLog(runtime.database).before(turn)
    redirects = bool(before and before.refusals) and await kinds.redirects(runtime, turn)
    for refused in corrections_in(turn, before, redirects=redirects).refusals:
        worked = (call for call in refused.alternatives if refused.is_edit or _does_something(call))
        instead = refused.subject if refused.was_let_through else next(worked, "")
        if not instead and refused.turn is not turn:
            continue  # this turn has nothing to add
        refusal = RefusedCall(
            source=f"{refused.turn.source}/refusal/{refused.number}",
            session=turn.session,
            project=refused.turn.project,
            time=refused.turn.time,
            is_edit=refused.is_edit,
            refused=quoted(refused.subject, SUBJECT_CHARS),
            instead=quoted(instead, SUBJECT_CHARS) if instead else "",
            turns=sorted({refused.turn.source, turn.source}),
        )
        await runtime.jobs.add(REFUSAL_JOB, refusal)


async def store(runtime: Runtime, refusal: RefusedCall) -> None:
    memories, verb = runtime.service(Memories), "edit" if refusal.is_edit else "run"
    if refusal.instead == refusal.refused:  # it was only the moment that was wrong
        await memories.erase(
            [one.id for one in await memories.store.from_sources([refusal.source])]
        )
        return
    text = f"The user refused to let Claude {verb} {refusal.refused}."
    if refusal.instead:
        text += f" What worked instead was to {verb} {refusal.instead}."
    memory = Memory(
        text=text,
        kind="decision",
        project=refusal.project,
        session=refusal.session,
        source=refusal.source,
        tags=[REFUSED],
        metadata={REFUSED: refusal.refused, DERIVED_FROM: refusal.turns},
    )
    await memories.put([(memory, None)])


def _does_something(command: str) -> bool:
    try:
        commands = scripts.read(command, "bash", CommandContext(None), {}).commands
    except TooLargeError:
        return False
    return any(
        one.changed_files
        or not (
            one.program in _LOOKING
            or (one.program == "git" and "".join(one.operands()[:1]) in _LOOKING_WITH_GIT)
        )
        for one in commands
    )
