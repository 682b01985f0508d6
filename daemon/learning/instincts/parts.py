"""What instincts add to the daemon."""

from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Listener, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.learning.instincts import learning
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.turns.signals import TurnSettled
from claude_hooks.daemon.workspace import project_folders


async def list_instincts(runtime: Runtime, caller: Caller, *, place: Place) -> Report:
    """List the project's instincts, the surest first."""
    folder = project_folders.folder_of(runtime, await place.here(runtime, caller)) / "instincts"
    found = sorted(learning.stored(folder.glob("*.md")), key=lambda one: -one[1].confidence)
    rows = [
        {
            "file": str(path),
            "confidence": one.confidence,
            "seen": len(one.sightings),
            "text": one.advice,
        }
        for path, one in found
    ]
    lines = [f"{row['confidence']:.2f}  {row['text']}\n      {row['file']}" for row in rows]
    return Report(rows, "\n".join(lines) or "No instincts yet.")


PARTS = Parts(
    commands=[Command("instincts", list_instincts, reads=True)],
    listeners=[Listener(TurnSettled, learning.learn)],
    stores=[learning.STORE],
)
