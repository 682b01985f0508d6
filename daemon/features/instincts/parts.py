"""What instincts add to the daemon."""

from ...core.commands import Caller, Command, Report
from ...core.feature import Listener, Parts
from ...core.runtime import Runtime
from ...services.memory.scope import Place
from ...turns.signals import TurnSettled
from ...workspace import project_folders
from . import learning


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
    commands=[Command("instincts", list_instincts)],
    listeners=[Listener(TurnSettled, learning.learn)],
    stores=[learning.STORE],
)
