"""What the team feature adds to the daemon."""

from claude_hooks.daemon.core.feature import Call, CommandsIn, Hook, Listener, Parts
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, SessionStart
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.sources.team.checkout import FILE
from claude_hooks.daemon.memory.sources.team.copies import TeamEntries
from claude_hooks.daemon.memory.sources.team.following import MIGRATIONS, Following
from claude_hooks.daemon.memory.store.authors import Authors
from claude_hooks.daemon.memory.store.memories import is_running
from claude_hooks.daemon.memory.store.team_files import TeamFiles
from claude_hooks.daemon.workspace.trust import Distrusted


async def _start(runtime: Runtime) -> None:
    if is_running(runtime):
        runtime.service(TeamFiles).follower = following = runtime.service(Following)
        await runtime.service(Authors).claim()
        if not runtime.config[MemoryConfig].follow_team:
            await following.withdraw(None)


async def _offer_trust(runtime: Runtime, call: Call[Event]) -> Reply | None:
    """Once for each checkout, and to the user alone."""
    if not (is_running(runtime) and call.attended and runtime.config[MemoryConfig].follow_team):
        return None
    following = runtime.service(Following)
    if not (folder := await following.untold_folder(call)):
        return None
    notice = (
        f"claude-hooks: this project shares rules and notes in {FILE}, which Claude is not given."
        " Read it, and if you trust the project, run: claude-hooks trust"
    )
    return Reply(notice=notice, on_delivered=lambda _: following.mark_told(folder))


async def _distrust(runtime: Runtime, signal: Distrusted) -> None:
    if is_running(runtime):
        await runtime.service(Following).withdraw(signal.folder)


PARTS = Parts(
    hooks=[Hook(SessionStart, _offer_trust)],
    commands=CommandsIn(f"{__package__}.commands"),
    command_groups={"team": "See or begin the file through which a team shares memories."},
    listeners=[Listener(Distrusted, _distrust)],
    stores=[TeamEntries()],
    stores_are_derived=False,
    migrations=MIGRATIONS,
    start=_start,
)
