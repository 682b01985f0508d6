"""What a session is given when it starts, or starts over after compaction."""

import asyncio
import os
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.framing import section
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.events import Event, SessionStart, UserPromptSubmit
from claude_hooks.daemon.memory.config import MemoryConfig
from claude_hooks.daemon.memory.continuity.session_context import (
    SessionContextConfig,
    git_state,
    openwolf,
    other_machines,
    primer_files,
    slots,
    wrapups,
)
from claude_hooks.daemon.memory.continuity.session_context.primer import Primer
from claude_hooks.daemon.memory.continuity.session_context.top_memories import top_section
from claude_hooks.daemon.memory.continuity.session_context.unfinished import (
    Unfinished,
    unfinished_in,
)
from claude_hooks.daemon.memory.store.memories import Memories, is_running
from claude_hooks.daemon.memory.store.recipient import Recipient
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB
from claude_hooks.daemon.turns.open_turns import OpenTurns
from claude_hooks.daemon.workspace.git import GitError, branch_of
from claude_hooks.daemon.workspace.nesting import is_home, repository_of
from claude_hooks.daemon.workspace.projects import Project, Projects
from claude_hooks.daemon.workspace.trust import is_trusted, project_folder

_CAPTURE_SECONDS, _GIT_SECONDS, _LATE_GIT_SECONDS = 0.4, 0.5, 0.3
_MOST_SESSIONS = 256
_GIT_PROBLEM, _WOLF_PROBLEM = "session_context.git", "session_context.openwolf"

Lookup = asyncio.Task[list[Item]]


class Lookups:
    """Each session's questions to git, until a prompt has taken what the start could not."""

    def __init__(self, _: Runtime) -> None:
        self.by_session: Recent[str, list[Lookup]] = Recent(_MOST_SESSIONS)


class Withheld:
    def __init__(self, _: Runtime) -> None:
        self.told_of: set[str] = set()  # folders


async def give_git(runtime: Runtime, call: Call[SessionStart]) -> Reply | None:
    project = await _project(runtime, call)
    if not runtime.config[SessionContextConfig].git or not (
        repository := repository_of(project.folder)
    ):
        return None
    compacted, brief = call.event.source == "compact", git_state.comes_from_claude_code(call)
    # A large repository's changes come with the first prompt, but none may follow a compaction.
    waits = compacted or git_state.is_small(repository)

    async def work_tree() -> list[Item]:
        if not waits:
            await runtime.jobs.give_way()
        return await git_state.work_tree(runtime, repository, call.env)

    history = git_state.history(runtime, project, call.env, is_new=not compacted, brief=brief)
    questions = [history] if brief else [history, work_tree()]
    # `git status` is the slowest, and so is started first.
    asked = [runtime.spawn(_or_nothing(runtime, one)) for one in reversed(questions)][::-1]
    waiting = runtime.service(Lookups).by_session
    waiting[call.event.session_id] = asked
    await asyncio.wait(asked if waits else asked[:1], timeout=_GIT_SECONDS)
    return await _git_reply(runtime, call, asked)


async def give_late_git(runtime: Runtime, call: Call[UserPromptSubmit]) -> Reply | None:
    waiting, session = runtime.service(Lookups).by_session, call.event.session_id
    if not (asked := waiting.pop(session, None)):
        return None
    _, late = await asyncio.wait(asked, timeout=_LATE_GIT_SECONDS)
    if late:
        waiting[session] = list(late)
    return await _git_reply(runtime, call, asked)


async def give_primer(runtime: Runtime, call: Call[SessionStart]) -> Reply:
    config, event = runtime.config[SessionContextConfig], call.event
    remembers = is_running(runtime)
    if remembers and await runtime.service(OpenTurns).neglected():
        await runtime.jobs.catch_up(CAPTURE_JOB, _CAPTURE_SECONDS)
    project, primer = await _latest_primer(runtime, call)
    held = await runtime.seen.items(event.session_id)
    has_turns = event.source != "startup" and any(
        step.session == event.session_id for step in primer.steps
    )
    sections, left = [], list[Unfinished]()
    if config.primer and (
        event.source in ("startup", "clear", "compact") or not (has_turns or held)
    ):
        last_commit = git_state.last_commit_time(project.folder, primer.branch)
        left = unfinished_in(primer, last_commit, event.session_id)
        if (elsewhere := await other_machines.left_since(runtime, project, primer)) is not None:
            left = elsewhere
        left = await _without_marked(runtime, left) if remembers else left
        sections.append(await _primer_section(runtime, call, project, primer, left))
    if (
        remembers
        and config.top_memories
        and runtime.config[MemoryConfig].recall_k
        and event.source != "fork"
    ):
        recipient = await Recipient.of(runtime, call)
        given = {one.memory for one in left}
        sections.append(
            await top_section(runtime, recipient, primer, given, config.top_memories, call.env)
        )
    sources = {source for one in left for source in one.sources}
    # So that `forget` can name this session's transcript.
    return Reply(sections, on_delivered=lambda _: runtime.seen.add(event.session_id, "", sources))


async def give_notes(runtime: Runtime, call: Call[SessionStart]) -> Reply:
    config, project = runtime.config[SessionContextConfig], await _project(runtime, call)
    held, found = await runtime.seen.items(call.event.session_id), []
    lines: list[str] = []
    if config.slots:
        heading = "Scratchpads that you and the user keep, through the slot tools."
        found.append((heading, items := slots.items(runtime, project)))
        lines = slots.line_names(items)
    may_read = config.openwolf and await is_trusted(runtime, project.folder)
    if may_read and (wolf := Path(project.folder, ".wolf")).is_dir():
        items, fault = await asyncio.to_thread(openwolf.items, wolf)
        found.append(("From OpenWolf's files in this project.", items))
        if fault:
            runtime.problems.report(_WOLF_PROBLEM, fault, "correct it", incident=True)
    return Reply(
        [
            section(Order.OTHER, head, (i for i in items if i.key not in held))
            for head, items in found
        ],
        on_delivered=lambda _: runtime.seen.add(call.event.session_id, "", lines),
    )


async def mention_withheld(runtime: Runtime, call: Call[SessionStart]) -> Reply | None:
    """Anyone may have written a clone's files. If they are the user's own, they would be missed."""
    config, folder = runtime.config[SessionContextConfig], project_folder(call)
    told = runtime.service(Withheld).told_of
    names = [
        *(primer_files.OWN_NAMES if config.primer else ()),
        *([".wolf"] if config.openwolf else ()),
    ]
    present = [name for name in names if os.access(os.path.join(folder, name), os.F_OK)]
    if not present or not call.attended or folder in told or is_home(folder):
        return None
    if await is_trusted(runtime, folder):
        return None
    told.add(folder)
    return Reply(
        notice=f"claude-hooks: Claude is not given this project's {' or '.join(present)} until you"
        " run `claude-hooks trust` in it."
    )


async def _latest_primer(runtime: Runtime, call: Call[SessionStart]) -> tuple[Project, Primer]:
    """Above several repositories, work may have stopped in any of them."""
    own, projects = await _project(runtime, call), runtime.service(Projects)
    found = []
    for project in [own, *[await projects.named(*inner) for inner in own.inner.items()]]:
        branch = await branch_of(runtime, project.folder, call.env)
        found.append((project, primer_files.load(runtime, project, branch)))
    return max(found, key=lambda pair: max((step.time for step in pair[1].steps), default=0))


async def _without_marked(runtime: Runtime, left: list[Unfinished]) -> list[Unfinished]:
    ids = [one.memory for one in left if one.memory]
    found = await runtime.service(Memories).store.get(ids) if ids else []
    unwanted = {one.id for one in found if one.is_marked("wrong", "off-topic")}
    return [one for one in left if one.memory not in unwanted]


async def _primer_section(
    runtime: Runtime,
    call: Call[SessionStart],
    project: Project,
    primer: Primer,
    left: list[Unfinished],
) -> Section:
    items = [Item(str(one), memory=one.memory, origin=one.origin, title=one.title) for one in left]
    trusted = await is_trusted(runtime, project.folder)
    own = primer_files.users_own(project, call.env, trusted=trusted)
    follows_imports = known.named(call.host).follows_imports
    if own and not (follows_imports and primer_files.is_imported(own[0], project, call.env)):
        items.insert(0, Item(f"The user's {own[0].name}:\n{own[1]}"))
    if path := _wrapup_to_mention(runtime, call.event, project, primer, bool(left)):
        items.append(Item(f"A fuller wrap-up is in {path}"))
    where = f" on {primer.branch}" if primer.branch else ""
    if not Path(call.cwd).is_relative_to(project.folder):
        where = f" in {project.folder}{where}"
    return section(Order.PRIMER, f"Where work{where} stopped.", items)


def _wrapup_to_mention(
    runtime: Runtime, event: SessionStart, project: Project, primer: Primer, is_unfinished: bool
) -> Path | None:
    """Not one from the middle of a session that went on to finish its work."""
    if event.source == "compact":
        path = wrapups.path_of(runtime, project, event.session_id)
        return path if path.exists() else None
    for last in primer.steps[-1:]:
        path = wrapups.path_of(runtime, project, last.session)
        with suppress(OSError):
            if path.stat().st_mtime >= last.time or is_unfinished:
                return path
    return None


async def _project(runtime: Runtime, call: Call[Event]) -> Project:
    return await runtime.service(Projects).at(call.cwd, call.start_folder, call.env)


async def _git_reply(runtime: Runtime, call: Call[Event], asked: list[Lookup]) -> Reply:
    held = await runtime.seen.items(call.event.session_id)
    items = (item for one in asked if one.done() for item in one.result() if item.key not in held)
    return Reply([section(Order.GIT, "Git at the start.", items)])


async def _or_nothing(runtime: Runtime, question: Awaitable[list[Item]]) -> list[Item]:
    try:
        return await question
    except GitError as error:
        message = f"A session started without git's state: {error}"
        runtime.problems.report(
            _GIT_PROBLEM, message, "see that `git status` works there", incident=True
        )
        return []
