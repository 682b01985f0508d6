"""Making rules of a turn's words, and taking them back."""

from datetime import UTC, datetime

from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.rules.notices import NewRules
from claude_hooks.daemon.services.memory import kinds
from claude_hooks.daemon.services.memory.memories import Memories
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.workspace.projects import GLOBAL
from claude_hooks.providers.memory.records import Memory


async def take_from(runtime: Runtime, turn: Turn, *, imported: bool) -> None:
    """For every turn that settles, be it a chore, and again when it has grown."""
    if not (statement := kinds.for_every_project(kinds.rules_in(turn))):
        await withdraw(runtime, turn)
        return
    rule = Memory(
        text=statement,
        kind="preference",
        project=GLOBAL,
        time=datetime.fromtimestamp(turn.time, UTC),
        session=turn.session or None,
        source=global_source(turn.source),
    )
    (stored,) = await runtime.service(Memories).put([(rule, None)], update=turn.witnessed)
    if stored.outcome == "added" and not imported:
        runtime.service(NewRules).untold.append(stored.id)


async def withdraw(runtime: Runtime, turn: Turn) -> None:
    """For a turn that was rewound or is left out."""
    memories = runtime.service(Memories)
    if made := await memories.store.from_sources([global_source(turn.source)]):
        await memories.erase([one.id for one in made])


def global_source(source: str) -> str:
    return f"{source}/{GLOBAL}"
