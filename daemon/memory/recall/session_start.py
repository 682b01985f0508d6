"""What memory does when a session starts, or starts over after compaction."""

from claude_hooks.daemon.core.config import Context
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.log import log
from claude_hooks.daemon.core.merge import Reply, Section
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import SessionStart
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.recall.standing import Standing, standing_for
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text import presentation
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.daemon.models.embedding.service import Embedding
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.workspace.projects import GLOBAL, Project

_TASKS_AFTER_COMPACTION = 2
_RESUMING_CHARS = 750  # Claude Code's own summary has the rest
_FORK_SLACK_SECONDS = 3


async def greet(runtime: Runtime, call: Call[SessionStart]) -> Reply:
    memories, event = runtime.service(Memories), call.event
    project = await memories.project(call.cwd, call.start_folder, call.env)
    if event.source == "fork":
        await _inherit(runtime, call, project)
    config, notice = runtime.config[MemoryConfig], ""
    standing = await standing_for(runtime, call) if config.recall_k else Standing()
    sections = standing.sections()
    if event.source == "compact":
        sections.append(await _resume_work(runtime, event))
    # On resuming, its line in the transcript also tells a second terminal from a rewind.
    if event.source in ("startup", "clear", "resume") and config.status_line:
        notice = _status_line(runtime, project, call.attended)
        notice += "".join(f", {one}" for one in standing.counts())
    if model := memories.vectors.serving:
        runtime.spawn(model.warm())
    runtime.spawn(_warm(runtime, project))
    return Reply(sections, notice)


async def _warm(runtime: Runtime, project: Project) -> None:
    await runtime.jobs.give_way()  # it occupies the reader, which this hook still needs
    await runtime.service(Memories).store.warm(project.recalled_keys)


def _status_line(runtime: Runtime, project: Project, attended: bool) -> str:
    sizes, config = runtime.service(Memories).store.sizes, runtime.config[MemoryConfig]
    embedding, serving = runtime.service(Embedding), runtime.service(Memories).vectors.serving
    facts = [f"claude-hooks: {counted(sizes.get(project.key, 0))} for {project.name}"]
    if inner := sum(sizes.get(key, 0) for key in project.inner):
        facts.append(f"{inner:,} in repositories below it")
    if sizes.get(GLOBAL):
        facts.append(f"{sizes[GLOBAL]:,} global")
    if not config.capture or not (attended or config.capture_unattended):
        facts.append("capture is off")
    if not config.recall_k:
        facts.append("recall is off")
    elif not ((serving and not serving.is_down) or embedding.loading or embedding.needs_loading()):
        facts.append("recall by keywords only")
    return ", ".join(facts)


async def _resume_work(runtime: Runtime, event: SessionStart) -> Section:
    await runtime.jobs.catch_up(CAPTURE_JOB, event.deadlines.daemon / 2)
    turns = await TurnLog(runtime.database).latest(event.session_id, 50)
    ids = [turn.memory for turn in turns if turn.memory]
    found = await runtime.service(Memories).store.heirs(ids)
    recent = [one for one in found if not one.is_marked("wrong")][:_TASKS_AFTER_COMPACTION]
    heading, room = presentation.layout(
        presentation.RESUMED,
        len(recent),
        min(_RESUMING_CHARS, runtime.config[Context].session_start_chars // 2),
        runtime.config[MemoryConfig].progressive,
    )
    log.info("recall %d tasks after compaction session=%.8s", len(recent), event.session_id)
    items = [presentation.titled_item(memory, room) for memory in recent]
    return presentation.section(heading, items)


async def _inherit(runtime: Runtime, call: Call[SessionStart], project: Project) -> None:
    """A fork holds what its parent did.

    No event names the parent, and the fork's transcript does not exist yet, so the parent is
    known by the time of its last response.
    """
    if (age := call.event.seconds_since_last_response) is None:
        return
    for turn in await TurnLog(runtime.database).answered_near(call.time - age, _FORK_SLACK_SECONDS):
        if turn.project in (project.key, *project.aliases):
            held = await runtime.seen.items(turn.session)
            await runtime.seen.add(call.event.session_id, "", set(held))
            return
