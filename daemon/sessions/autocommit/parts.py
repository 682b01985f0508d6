"""The hooks. Git runs behind them, and the user hears of it with the next prompt."""

import asyncio
import os
import time
import zlib
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from claude_hooks.client.common.redact import redact
from claude_hooks.client.common.repository import Repository, find_repository
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.feature import Call, Check, Hook, Parts
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.merge import Order, Reply
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.status_line import segments
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.models.optional import OptionalModel
from claude_hooks.daemon.sessions.autocommit import AutocommitConfig, commit, repositories
from claude_hooks.daemon.sessions.autocommit.turn_changes import TurnChanges
from claude_hooks.daemon.workspace.git import GitError
from claude_hooks.daemon.workspace.trust import is_trusted, project_folder, trusted_folders

_PARTING_SECONDS = 3
_ANSWERING_SECONDS = 0.2
_CHANGING_TOOLS = "|".join(events.EDIT_TOOLS + events.SHELL_TOOLS)


class _State:
    def __init__(self, runtime: Runtime) -> None:
        self.turns: Recent[str, TurnChanges] = Recent()
        self.untold: Recent[str, list[str]] = Recent()
        self.last: Recent[str, tuple[float, str]] = Recent()
        self.work: Recent[str, asyncio.Task[None]] = Recent()  # each session's latest


async def on_start(runtime: Runtime, call: Call[events.SessionStart]) -> Reply | None:
    if call.event.source not in ("startup", "resume"):
        return None
    if not (repository := await _trusted_repository(runtime, call)):
        advice = "autocommit does nothing here until you run `claude-hooks trust`."
        return Reply(notice=advice) if find_repository(call.cwd) else None
    if runtime.config[AutocommitConfig].pull:
        _behind(runtime, call, "pull", partial(repositories.pull, runtime, repository, call.env))
    return None


async def on_prompt(runtime: Runtime, call: Call[events.UserPromptSubmit]) -> Reply:
    state, session = runtime.service(_State), call.event.session_id
    earlier = state.turns.pop(session, None)
    repository = await _trusted_repository(runtime, call)
    if repository and runtime.config[AutocommitConfig].commit:
        earlier = earlier if earlier and earlier.repository == repository else None
        turn = state.turns[session] = TurnChanges(runtime, repository, call.env, call.time, earlier)
        turn.prompt = call.event.prompt
    untold = state.untold.get(session, [])
    told = len(untold)

    async def on_delivered(_: Collection[str]) -> None:
        del untold[:told]

    notice = "\n".join(f"autocommit: {one}" for one in untold)
    return Reply(notice=notice, on_delivered=on_delivered)


async def before_tool(runtime: Runtime, call: Call[events.PreToolUse]) -> None:
    if turn := runtime.service(_State).turns.get(call.event.session_id):
        await turn.catch_up(call.deadline - time.monotonic() - _ANSWERING_SECONDS)


async def after_tool(
    runtime: Runtime, call: Call[events.PostToolUse | events.PostToolUseFailure]
) -> None:
    if turn := runtime.service(_State).turns.get(call.event.session_id):
        if edited := getattr(call.event, "edited_file", ""):
            turn.note(call.time, call.event.duration_ms, os.path.join(call.cwd, edited))
        elif call.event.tool_name in events.SHELL_TOOLS:
            turn.note(call.time, call.event.duration_ms)


async def on_stop(runtime: Runtime, call: Call[events.Stop]) -> Reply | None:
    turns = runtime.service(_State).turns
    if not runtime.config[AutocommitConfig].commit:
        return None
    if not (turn := turns.get(call.event.session_id)):
        notice = "autocommit: Nothing is committed, since this turn's start was not seen."
        return Reply(notice=notice) if await _trusted_repository(runtime, call) else None
    turn.note_next_step(call.time)
    if turn.has_used_tools:
        rivals = [
            one for one in turns.values() if one is not turn and one.repository == turn.repository
        ]
        reply = call.event.last_assistant_message
        work = partial(commit.commit_turn, runtime, turn, rivals, call.env, reply)
        _behind(runtime, call, "commit", work)
    return None


async def on_end(runtime: Runtime, call: Call[events.SessionEnd]) -> None:
    runtime.service(_State).turns.pop(call.event.session_id, None)
    repository = await _trusted_repository(runtime, call)
    if repository and runtime.config[AutocommitConfig].push:
        _behind(runtime, call, "push", partial(repositories.push, runtime, repository, call.env))


async def show_last(runtime: Runtime, call: Call[events.StatusLine]) -> Reply:
    last = runtime.service(_State).last.get(call.event.session_id)
    return segments(call, Order.OTHER, [], [last] if last else [])


async def _trusted_repository(runtime: Runtime, call: Call[Event]) -> Repository | None:
    repository = find_repository(project_folder(call))
    return repository if repository and await is_trusted(runtime, str(repository.top)) else None


def _behind(
    runtime: Runtime, call: Call[Event], verb: str, work: Callable[[], Awaitable[str]]
) -> None:
    """After the session's earlier work, so that a push takes the last turn's commit."""
    state, session = runtime.service(_State), call.event.session_id
    folder, earlier = project_folder(call), state.work.get(session)
    key = f"autocommit.{verb}.{zlib.crc32(os.fsencode(folder)):08x}"

    async def run() -> None:
        await runtime.jobs.give_way()
        if earlier:
            await asyncio.wait([earlier])
        try:
            outcome = await work()
            runtime.problems.clear(key)
        except GitError as error:
            message = f"autocommit could not {verb} in {folder}: {error}"
            runtime.problems.report(
                key, message, f"mend the cause, or {verb} by hand", incident=True
            )
            outcome = f"Could not {verb}: {redact(str(error))}"
        if outcome and outcome != state.last.get(session, (0, ""))[1]:
            state.untold.renewed(session, []).append(outcome)
            state.last[session] = time.time(), outcome

    state.work[session] = runtime.spawn(run())


async def _advise(host: Host, caller: Caller) -> None:
    await caller.note(
        "It acts only in a repository or worktree where you run `claude-hooks trust`."
    )


async def _start(runtime: Runtime) -> None:
    commit.model_of(runtime).declare()


async def _stop(runtime: Runtime) -> None:
    OptionalModel(runtime, "autocommit", "").declare()
    if work := list(runtime.service(_State).work.values()):
        await asyncio.wait(work, timeout=_PARTING_SECONDS)


async def _live_checks(runtime: Runtime) -> list[Check]:
    config = runtime.config[AutocommitConfig]
    actions = ", ".join(name for name in ("commit", "pull", "push") if getattr(config, name))
    folders = await trusted_folders(runtime)
    if trusted := sum(bool(find_repository(folder)) for folder in folders):
        return [Check("autocommit", f"{actions or 'nothing'}, in {counted(trusted, 'project')}")]
    return [Check("autocommit", "no repository is trusted", "run `claude-hooks trust` in one")]


PARTS = Parts(
    hooks=[
        Hook(events.SessionStart, on_start),
        Hook(events.UserPromptSubmit, on_prompt),
        Hook(events.PreToolUse, before_tool, _CHANGING_TOOLS),
        Hook(events.PostToolUse, after_tool, _CHANGING_TOOLS),
        Hook(events.PostToolUseFailure, after_tool, "|".join(events.SHELL_TOOLS)),
        Hook(events.Stop, on_stop),
        Hook(events.SessionEnd, on_end),
        Hook(events.StatusLine, show_last),
    ],
    wire=_advise,
    start=_start,
    stop=_stop,
    live_checks=_live_checks,
)
