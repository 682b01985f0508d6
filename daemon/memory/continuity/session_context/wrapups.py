"""Wrap-ups: all that a new session needs in order to take over from this one."""

import asyncio
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact_within, shorten
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import PreCompact
from claude_hooks.daemon.hosts.known import session_id_in
from claude_hooks.daemon.memory.continuity.session_context import (
    SessionContextConfig,
    git_state,
    primer_files,
)
from claude_hooks.daemon.memory.continuity.session_context.primer import Primer, WrapupNote
from claude_hooks.daemon.memory.store.memories import Memories, is_running, required
from claude_hooks.daemon.turns.forgetting.erasure import Erasures
from claude_hooks.daemon.turns.forgetting.selection import any_turn_of
from claude_hooks.daemon.turns.forgetting.stores import FileStore
from claude_hooks.daemon.turns.hook_report import CAPTURE_JOB, HookReport
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.signals import TurnSettled
from claude_hooks.daemon.workspace import project_folders
from claude_hooks.daemon.workspace.git import GitError, branch_of
from claude_hooks.daemon.workspace.nesting import repository_of
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.lazy_regex import lazy_regex

WRAPUP_JOB = "wrapup"

_MOST_TURNS = 200
_PROMPT_CHARS, _REPLY_CHARS, _NOTE_CHARS = 400, 3000, 8000
_MOST_LISTED, _GIT_CHARS = 30, 1000
_SETTLE_SECONDS = 10
_SUMMARY = lazy_regex(r"(?s)<!-- summary -->\n(.*?)\n<!-- /summary -->")
_ORIGIN = lazy_regex(r"<!-- project=(.*) session=(\S*) -->")
_SOURCES = lazy_regex(r"\n<!-- turns=(.*) note=(\S*) -->\n\Z")


def path_of(runtime: Runtime, project: Project, session: str) -> Path:
    return (
        project_folders.folder_of(runtime, project)
        / "wrapups"
        / f"{project_folders.file_name(session)}.md"
    )


async def before_compaction(runtime: Runtime, call: Call[PreCompact]) -> None:
    if is_running(runtime):
        await runtime.jobs.add(WRAPUP_JOB, call.event.session_id, key=call.event.session_id)


async def follow_edit(runtime: Runtime, signal: TurnSettled) -> None:
    turn = signal.turn
    if turn.edited_text:
        project = await runtime.service(Memories).project_named(turn.project)
        if path_of(runtime, project, turn.session).exists():
            await _write(runtime, await _turns(runtime, turn.session), "")


async def write_job(runtime: Runtime, session: str) -> None:
    await runtime.jobs.catch_up(CAPTURE_JOB, _SETTLE_SECONDS)
    if turns := await _turns(runtime, session):
        await _write(runtime, turns, "")


async def wrapup(
    runtime: Runtime,
    caller: Caller,
    *,
    summary: Annotated[str, Meta(description="In your own words, to stand first.")] = "",
    next: Annotated[str, Meta(description="The next step, for the primer too.")] = "",
    blocker: Annotated[list[str], Meta(description="What is in the way; repeat it.")] = [],
    session: Annotated[
        str, Meta(title="ID", description="Else this one, or the latest here.")
    ] = "",
) -> Report:
    """Save and print a wrap-up, from which a new session can take over."""
    project = await required(runtime).project(caller.cwd, caller.cwd, caller.env)
    await runtime.jobs.catch_up(CAPTURE_JOB, _SETTLE_SECONDS)
    session = session or session_id_in(caller.env)
    session = session or await TurnLog(runtime.database).last_session(
        [project.key, *project.aliases]
    )
    await runtime.jobs.add(
        CAPTURE_JOB, HookReport(kind="checkpoint", session=session, time=time.time())
    )
    await runtime.jobs.catch_up(CAPTURE_JOB, _SETTLE_SECONDS)
    async with runtime.service(Erasures).lock:
        if not (turns := await _turns(runtime, session)):
            raise UserError(
                "no turn of that session has been captured, so there is nothing to wrap up"
            )
        if next or blocker:
            said = [
                one_line(redact_within(text, _PROMPT_CHARS), _PROMPT_CHARS)
                for text in (next, *blocker)
            ]
            note = WrapupNote(
                session, time.time(), said[0], said[1:], [one.source for one in turns]
            )
            branch = await branch_of(runtime, project.folder, caller.env)
            primer_files.change(
                runtime, project, branch, lambda primer: setattr(primer, "note", note)
            )
        path = await _write(runtime, turns, redact_within(summary, _NOTE_CHARS))
        text = _SOURCES.sub("", path.read_text("utf-8"))
    return Report({"file": str(path), "text": text}, f"{text}\nSaved in {path}")


def _pieces(path: Path) -> list[Piece]:
    text = path.read_text("utf-8", "replace")
    if not (origin := _ORIGIN.search(text)):
        return [Piece(text=text)]
    project, session = origin.groups()
    sources = [any_turn_of(session)]  # an older file names no turns
    # Past `_MOST_TURNS`, its summary may be older than the turns that it names.
    if (named := _SOURCES.search(text)) and len(named[1].split()) < _MOST_TURNS:
        sources = [*(f"{session}/{key}" for key in named[1].split()), *named[2].split()]
    body = _SOURCES.sub("", text[origin.end() :])
    return [Piece(text=body, project=project, session=session, sources=sources)]


STORE = FileStore("wrap-ups", "projects/*/wrapups/*.md", _pieces)


async def _turns(runtime: Runtime, session: str) -> list[Turn]:
    turns = await TurnLog(runtime.database).latest(session, _MOST_TURNS)
    return [one for one in reversed(turns) if one.prompts or one.edited_text]


async def _write(runtime: Runtime, turns: list[Turn], summary: str) -> Path:
    known = await runtime.service(Memories).project_named(turns[-1].project)
    project = Project(known.key, turns[-1].folder, known.aliases)
    branch = await branch_of(runtime, project.folder, {})
    own = Primer(project=project.key, branch=branch)
    for turn in turns:
        own.add(turn, others=turns)
    own.note = primer_files.load(runtime, project, branch).note
    state = []
    with suppress(GitError):
        if repository := repository_of(project.folder):
            state = [
                f"Branch: {branch}",
                *(i.text for i in await git_state.work_tree(runtime, repository, {}, _GIT_CHARS)),
            ]
    path = path_of(runtime, project, turns[-1].session)
    with suppress(OSError):
        earlier = _SUMMARY.search(path.read_text("utf-8", "replace"))
        summary = summary or (earlier[1] if earlier else "")
    text = _markdown(project, turns, own, summary, state)
    await asyncio.to_thread(_save, path, text, runtime.config[SessionContextConfig].wrapups_kept)
    return path


def _markdown(
    project: Project, turns: list[Turn], own: Primer, summary: str, state: list[str]
) -> str:
    """Every prompt is merged in, those too that were not worth a memory of their own."""
    session = turns[-1].session
    prompts = dict.fromkeys(
        one_line(prompt, _PROMPT_CHARS) for turn in turns for prompt in turn.prompts
    )
    commands = list(dict.fromkeys(f"`{command}`" for turn in turns for command in turn.commands))
    files = list(dict.fromkeys(name for step in own.steps for name in step.edited))
    lists = [*own.sections(), ("Git", state), ("Files changed", files[-_MOST_LISTED:])]
    lists += [("Commands", commands[-_MOST_LISTED:]), ("Prompts, in order", list(prompts))]
    last = turns[-1].outcome
    parts = [
        f"# Wrap-up of {project.name}, {datetime.now():%Y-%m-%d %H:%M}\n"
        f"<!-- project={project.key} session={session} -->",
        f"To go back into this session: `claude --resume {session}`",
        summary and f"<!-- summary -->\n{summary}\n<!-- /summary -->",
        *(
            "\n".join([f"## {head}", *(f"- {line}" for line in lines)])
            for head, lines in lists
            if lines
        ),
        last and f"## Last reply\n{shorten(last, _REPLY_CHARS)}",
    ]
    keys, note = " ".join(turn.key for turn in turns), own.note.name if own.note else ""
    return "\n\n".join(filter(None, parts)) + f"\n\n<!-- turns={keys} note={note} -->\n"


def _save(path: Path, text: str, kept: int) -> None:
    project_folders.write(path, text.encode(errors="replace"))
    for old in sorted(path.parent.glob("*.md"), key=lambda one: one.stat().st_mtime)[:-kept]:
        old.unlink()
