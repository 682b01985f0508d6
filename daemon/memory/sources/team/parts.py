"""What the team feature adds to the daemon."""

from claude_hooks.client.common.files import file_stamp
from claude_hooks.daemon.core.feature import Call, CommandsIn, Hook, Listener, Parts
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import SessionStart
from claude_hooks.daemon.memory.sources.team.checkout import FILE
from claude_hooks.daemon.memory.sources.team.copies import TeamEntries
from claude_hooks.daemon.memory.sources.team.following import MIGRATIONS, Following
from claude_hooks.daemon.memory.store.memories import Memories, is_running
from claude_hooks.daemon.memory.store.team_files import TeamFiles
from claude_hooks.daemon.workspace.trust import Distrusted


async def _start(runtime: Runtime) -> None:
    if is_running(runtime):
        runtime.service(Following).doubt()
        runtime.service(TeamFiles).follower = runtime.service(Following)


async def _stop(runtime: Runtime) -> None:
    runtime.service(TeamFiles).follower = None


async def _tell_if_not_given(runtime: Runtime, call: Call[SessionStart]) -> Reply | None:
    """To the user alone, and of a lack of trust only once for each checkout."""
    if not (is_running(runtime) and call.attended):
        return None
    following = runtime.service(Following)
    project = await runtime.service(Memories).project(call.cwd, call.start_folder, call.env)
    await following.catch_up(project, call)
    if following.is_behind(call):
        if file_stamp(f"{project.folder}/{FILE}") is None:
            return None
        return Reply(notice=f"claude-hooks: {FILE} is still being read, and serves later prompts.")
    if not await following.is_untold(project):
        return None
    notice = (
        f"claude-hooks: this project shares rules and notes in {FILE}, which Claude is not given."
        " Read it, and if you trust the project, run: claude-hooks trust"
    )
    return Reply(notice=notice, on_delivered=lambda _: following.mark_told(project.folder))


async def _distrust(runtime: Runtime, signal: Distrusted) -> None:
    if is_running(runtime):
        await runtime.service(Following).withdraw(signal.folder)


PARTS = Parts(
    hooks=[Hook(SessionStart, _tell_if_not_given)],
    commands=CommandsIn(f"{__package__}.commands"),
    command_groups={"team": "See or begin the file through which a team shares memories."},
    listeners=[Listener(Distrusted, _distrust)],
    stores=[TeamEntries()],
    stores_are_derived=False,
    migrations=MIGRATIONS,
    start=_start,
    stop=_stop,
)
