"""Keeping the primers on disk, and finding the user's own."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast

import msgspec

from claude_hooks.client.common import paths
from claude_hooks.client.common.files import read_text
from claude_hooks.client.common.redact import redact_within
from claude_hooks.daemon.core.kept_text import Piece, RemainingCopy
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.continuity.session_context import (
    SessionContextConfig,
    other_machines,
)
from claude_hooks.daemon.memory.continuity.session_context.git_state import note_head
from claude_hooks.daemon.memory.continuity.session_context.primer import Primer
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.turns.forgetting.selection import any_turn_of, memory_name
from claude_hooks.daemon.turns.forgetting.stores import FileStore, text_in
from claude_hooks.daemon.turns.log import TurnLog
from claude_hooks.daemon.turns.record import Turn
from claude_hooks.daemon.turns.signals import TurnSettled, TurnsImported
from claude_hooks.daemon.workspace import project_folders
from claude_hooks.daemon.workspace.git import branch_of
from claude_hooks.daemon.workspace.projects import Project
from claude_hooks.providers.lazy_regex import lazy_regex

OWN_NAMES = ("primer.md", ".claude/primer.md")
SHARE_JOB = "share primer"

_PATTERN = "projects/*/primers/*.json"
_NOT_TEXT = ("source", "session", "memory", "stopped", "concluded_by", "host")
_OWN_LINES, _OWN_CHARS = 100, 1500
_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_IMPORT = lazy_regex(r"(?<!\S)@((?:~/)?[\w./-]*primer\.md)\b")


def path_of(runtime: Runtime, project: Project, branch: str) -> Path:
    return (
        project_folders.folder_of(runtime, project)
        / "primers"
        / f"{project_folders.file_name(branch)}.json"
    )


def load(runtime: Runtime, project: Project, branch: str) -> Primer:
    """A damaged one starts afresh, since the turns themselves are memories."""
    return _read(path_of(runtime, project, branch)) or Primer(project=project.key, branch=branch)


def change(runtime: Runtime, project: Project, branch: str, how: Callable[[Primer], None]) -> None:
    """On the event loop and so never twice at once. The files are a few kilobytes."""
    primer = load(runtime, project, branch)
    how(primer)
    _write(path := path_of(runtime, project, branch), primer, project.name)
    runtime.spawn_trailing(_share(runtime, [path]))


async def share_all(runtime: Runtime) -> None:
    """Sharing may just have been turned on."""
    if other_machines.is_shared(runtime):
        await _share(runtime, await asyncio.to_thread(list, runtime.state.root.glob(_PATTERN)))


async def _share(runtime: Runtime, paths: Iterable[Path]) -> None:
    if other_machines.is_shared(runtime):
        await _queue_sharing(runtime, paths)


async def _queue_sharing(runtime: Runtime, paths: Iterable[Path]) -> None:
    for name in (path.relative_to(runtime.state.root).as_posix() for path in paths):
        await runtime.jobs.add(SHARE_JOB, name, key=name)


async def share_job(runtime: Runtime, name: str) -> None:
    if primer := _read(runtime.state.root / name):
        await other_machines.pass_on(runtime, primer)


async def note_turn(runtime: Runtime, signal: TurnSettled) -> None:
    # One with no answer may have been killed long ago, and others have committed since.
    await _note(runtime, [signal.turn], are_recent=bool(signal.turn.answered))


async def note_imported(runtime: Runtime, signal: TurnsImported) -> None:
    await _note(runtime, signal.turns, are_recent=False)


async def _note(runtime: Runtime, turns: list[Turn], *, are_recent: bool) -> None:
    """Each primer is written once."""
    log, projects = TurnLog(runtime.database), dict[str, Project]()
    added: dict[tuple[str, str], list[tuple[Turn, list[Turn]]]] = defaultdict(list)
    for turn in turns:
        known = await runtime.service(Memories).project_named(turn.project)
        project = projects[known.key] = Project(known.key, turn.folder, known.aliases)
        if turn.edited_text:
            _follow_edit(runtime, project, turn)
            continue
        if are_recent:
            await note_head(runtime, project, {})
        # A script's runs are not where the user's work stopped.
        is_work = not turn.unattended and (turn.memory or turn.commands or turn.tasks)
        if runtime.config[SessionContextConfig].primer and is_work:
            left_on = "" if are_recent or turn.branch == "HEAD" else turn.branch
            branch = left_on or await branch_of(runtime, turn.folder, {})
            task = await log.steps_of(turn.session, turn.step.task) if turn.step else []
            added[project.key, branch].append((turn, task))
    for (key, branch), steps in added.items():
        change(runtime, projects[key], branch, partial(_add, steps))


def _add(steps: list[tuple[Turn, list[Turn]]], primer: Primer) -> None:
    for turn, task in steps:
        primer.add(turn, _end_of(turn), task)


def _end_of(turn: Turn) -> float:
    """With no Stop to go by, its transcript was last written then, or later."""
    with suppress(OSError, ValueError):
        return turn.answered or Path(turn.transcript).stat().st_mtime
    return 0


def _follow_edit(runtime: Runtime, project: Project, turn: Turn) -> None:
    """On whichever branch it was done."""
    for path in path_of(runtime, project, "").parent.glob("*.json"):
        primer = _read(path)
        if primer and any(step.source == turn.source for step in primer.steps):
            primer.add(turn)
            _write(path, primer, project.name)
            runtime.spawn_trailing(_queue_sharing(runtime, [path]))


def _pieces(path: Path) -> Iterator[Piece]:
    primer = msgspec.json.decode(path.read_bytes(), type=Primer)
    for step in primer.steps:
        yield Piece(
            key=("step", step.source),
            text=text_in(step, without=_NOT_TEXT),
            project=primer.project,
            session=step.session,
            turn=step.source,
            sources=[memory_name(step.memory)] if step.memory else [],
        )
    for key, task in primer.tasks.items():
        turn = primer.task_sources.get(key, "")
        yield Piece(
            key=("task", key),
            text=task.subject,
            project=primer.project,
            session=primer.tasks_session,
            turn=turn,
            sources=[] if turn else [any_turn_of(primer.tasks_session)],
        )
    if note := primer.note:
        yield Piece(
            key=("note", ""),
            text=text_in([note.next, note.blockers]),
            project=primer.project,
            session=note.session,
            sources=note.made_from(),
            names=[note.name],
        )


def _rewrite(path: Path, keys: set[tuple[str, str]]) -> None:
    primer = msgspec.json.decode(path.read_bytes(), type=Primer)
    primer.steps = [step for step in primer.steps if ("step", step.source) not in keys]
    for kind, key in keys:
        if kind == "task":
            primer.tasks.pop(key, None)
            primer.task_sources.pop(key, None)
        elif kind == "note":
            primer.note = None
    _write(path, primer, Project(primer.project, "").name or "Primer")


class _PrimerStore(FileStore):
    async def remove(self, runtime: Runtime, pieces: Sequence[Piece]) -> list[RemainingCopy]:
        """What was passed on follows, even if sharing is off by now."""
        copies = await super().remove(runtime, pieces)
        await _queue_sharing(runtime, {cast(tuple[Path, object], one.key)[0] for one in pieces})
        return copies


STORE = _PrimerStore("primers", _PATTERN, _pieces, _rewrite, rendering=".md")


def users_own(
    project: Project, env: Mapping[str, str], *, trusted: bool
) -> tuple[Path, str] | None:
    """A trusted project's primer.md, or Claude Code's folder's if its title names the project."""
    shared = paths.claude_folder(env) / "primer.md"
    in_project = [Path(project.folder, name) for name in OWN_NAMES] if trusted else []
    for path in (*in_project, shared):
        with suppress(OSError):
            # A repository's link could point at any private file.
            if path.is_file() and (path == shared or not path.is_symlink()):
                lines = [one for one in read_text(path, "replace").split("\n") if one.strip()]
                name = re.escape(Path(project.folder).name)
                named = re.search(rf"(?i)(?<![\w-]){name}(?![\w-])", "".join(lines[:1]))
                if lines and (named or path != shared):
                    return path, redact_within("\n".join(lines[:_OWN_LINES]), _OWN_CHARS)
    return None


def is_imported(own: Path, project: Project, env: Mapping[str, str]) -> bool:
    """By an `@primer.md` in a CLAUDE.md, so that Claude Code gives it already."""
    files = [Path(project.folder, name) for name in _CLAUDE_FILES]
    for file in (*files, paths.claude_folder(env) / "CLAUDE.md"):
        with suppress(OSError):
            for name in _IMPORT.findall(read_text(file, "replace")) if file.is_file() else ():
                if (file.parent / Path(name).expanduser()).resolve() == own.resolve():
                    return True
    return False


def _read(path: Path) -> Primer | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Primer)
    except (OSError, msgspec.MsgspecError):
        return None


def _write(path: Path, primer: Primer, name: str) -> None:
    if primer.steps or primer.tasks or primer.note:
        project_folders.write(path, msgspec.json.encode(primer))
        project_folders.write(path.with_suffix(".md"), primer.markdown(name).encode())
    else:
        for one in (path, path.with_suffix(".md")):
            one.unlink(missing_ok=True)
        with suppress(OSError):  # at the first that holds something else
            for folder in path.parents[:3]:
                folder.rmdir()
