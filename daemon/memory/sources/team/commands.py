"""`memory share` and `unshare`, `rules share` and `unshare`, and `team`. None of them commits."""

import asyncio
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.classifiers.kinds import RULE, SUGGESTION
from claude_hooks.daemon.memory.rules import attendance
from claude_hooks.daemon.memory.rules import commands as rules
from claude_hooks.daemon.memory.rules.store import Rules
from claude_hooks.daemon.memory.sources.team import copies, entries, file_format
from claude_hooks.daemon.memory.sources.team.checkout import FILE, TeamFile
from claude_hooks.daemon.memory.sources.team.file_format import Entry
from claude_hooks.daemon.memory.sources.team.following import Following, memories_of
from claude_hooks.daemon.memory.store.authors import NAMING, Authors
from claude_hooks.daemon.memory.store.memories import required
from claude_hooks.daemon.memory.store.scope import Place
from claude_hooks.daemon.memory.store.short_ids import bare_id, whole_id
from claude_hooks.daemon.memory.text.presentation import byline
from claude_hooks.daemon.workspace.git import branch_of, git
from claude_hooks.daemon.workspace.nesting import repository_of
from claude_hooks.daemon.workspace.projects import GLOBAL, Project
from claude_hooks.providers.memory.records import Memory

Ids = Annotated[list[str], Meta(title="ID", description="Their ids, as shown in brackets.")]
_LINE_CHARS, _SHORTEST_ID = 160, 3


class _Editing:
    def __init__(self, _: Runtime) -> None:
        self.lock = asyncio.Lock()  # from reading the file to writing it


async def share(runtime: Runtime, caller: Caller, ids: Ids) -> Report:
    """Write memories into the repository's .claude-hooks/team.md, or update them there."""
    project = await _project_to_change(runtime, caller)
    if not ids:
        raise UserError("give an id; `claude-hooks memory list` shows them")
    return await _share(runtime, caller, project, [await _fetch(runtime, one) for one in ids])


async def share_rules(runtime: Runtime, caller: Caller, ids: Ids = []) -> Report:
    """Write rules into the repository's .claude-hooks/team.md. With no id, choose among them."""
    project = await _project_to_change(runtime, caller)
    if ids:
        return await _share(runtime, caller, project, [await rules.fetch(runtime, i) for i in ids])
    _, contents = await asyncio.to_thread(TeamFile(project.folder).read)
    shared = {one.id for one in contents.entries}
    own = reversed(await runtime.service(Rules).of((project.key, GLOBAL)))
    unshared = [one for one in own if one.kind == RULE and one.id not in shared]
    lines = [f"[{one.id}] {one_line(one.text, _LINE_CHARS)}" for one in unshared]
    listing = "\n".join(["Your rules that are not shared:", *lines])
    answer = None
    if unshared and not caller.wants_json:
        answer = await caller.ask(f"{listing}\nThe ids of those to share, or nothing for none: ")
    if answer and (chosen := answer.replace(",", " ").split()):
        return await share_rules(runtime, caller, chosen)
    said = "Nothing was shared."
    if not unshared:
        said = "You have no rule here that is not shared."
    elif answer is None:
        said = f"{listing}\n{said} To share some: claude-hooks rules share ID…"
    return Report({"shared": [], "unshared": list(map(rules.data_of, unshared))}, said)


async def unshare(runtime: Runtime, caller: Caller, ids: Ids) -> Report:
    """Take entries out of the repository's .claude-hooks/team.md. Your own memories stay."""
    project = await _project_to_change(runtime, caller)
    if not ids:
        raise UserError("give an id; `claude-hooks team list` shows them")
    file = TeamFile(project.folder)
    async with runtime.service(_Editing).lock:
        text, contents = await asyncio.to_thread(file.read)
        gone = [one for given in ids for one in _meant_by(given, contents.entries, project)]
        await asyncio.to_thread(file.write, file_format.without(text, gone))
    lines = [f"Removed from {file.path}:", *(f"  {_line(one)}" for one in gone)]
    lines.append("Commit that. Git's history keeps what was committed before.")
    return Report({"file": str(file.path), "unshared": list(map(_data, gone))}, "\n".join(lines))


async def initialise(runtime: Runtime, caller: Caller) -> Report:
    """Make an empty .claude-hooks/team.md, to commit before people share on several branches."""
    file = TeamFile((await _project_to_change(runtime, caller)).folder)
    async with runtime.service(_Editing).lock:
        if is_new := not (await asyncio.to_thread(file.text)).strip():
            await asyncio.to_thread(file.write, file_format.EMPTY)
    said = f"Made {file.path}. Commit it." if is_new else f"{file.path} is there already."
    return Report({"file": str(file.path), "made": is_new}, said)


async def list_entries(runtime: Runtime, caller: Caller) -> Report:
    """List what this checkout's .claude-hooks/team.md holds, and any fault in it."""
    required(runtime)
    project = await Place().here(runtime, caller)
    file = TeamFile(project.folder)
    _, contents = await asyncio.to_thread(file.read)
    await asyncio.to_thread(memories_of, contents.entries, project.key, contents.faults)
    is_followed = await runtime.service(Following).is_allowed(project.folder)
    lines = list(map(_line, contents.entries)) or [f"Nothing is shared in {file.path}."]
    lines += [f"In {FILE}, {fault}." for fault in contents.faults]
    if contents.entries and not is_followed:
        lines.append("Claude is given none of it: that takes `claude-hooks trust`.")
    data = {"file": str(file.path), "followed": is_followed, "errors": contents.faults}
    listed = list(map(_data, contents.entries))
    return Report(data | {"entries": listed}, "\n".join(lines), 1 if contents.faults else 0)


async def _project_to_change(runtime: Runtime, caller: Caller) -> Project:
    required(runtime)
    if caller.is_model or attendance.is_unattended(caller):
        raise UserError("only an attended session can change what is shared")
    if not repository_of(caller.cwd):
        raise UserError("this is not a git repository; run it in the one to share through")
    return await Place().here(runtime, caller)


async def _fetch(runtime: Runtime, given: str) -> Memory:
    memory_id = await whole_id(runtime, given)
    for memory in await required(runtime).store.get([memory_id]):
        return memory
    raise UserError(f"there is no memory {memory_id}; `claude-hooks memory list` shows the ids")


async def _share(
    runtime: Runtime, caller: Caller, project: Project, chosen: list[Memory]
) -> Report:
    for memory in chosen:
        _check(memory, project)
    if not (author := await runtime.service(Authors).name_in(project.folder)):
        raise UserError(f"an entry needs your name; {NAMING}")
    file, top = TeamFile(project.folder), project.folder
    # One branch's entries stay together, so that their number does not make a conflict likelier.
    seed = f"{author} {await branch_of(runtime, top, caller.env)} {date.today()}"

    def write() -> tuple[list[Entry], bool, bool]:
        (before, _), written = file.read(), []
        text = before
        for memory in {one.id: one for one in chosen}.values():
            written.append(entry := entries.entry_of(memory, author, top))
            text = file_format.with_entry(text, entry, partial(_is_version, entry), seed)
        if text != before:
            file.write(text)
        return written, text != before, not before.strip()

    async with runtime.service(_Editing).lock:
        written, has_changed, is_new = await asyncio.to_thread(write)
    await copies.note_folder(runtime, top, project.key)
    lines = [f"Wrote to {file.path}:" if has_changed else f"{file.path} has this already:", ""]
    lines += [line for entry in written for line in file_format.written(entry)]
    lines.append("Nothing was committed. Review it, and commit it like code.")
    if is_new:
        lines.append("Merge this new file soon: two branches that each make it will conflict.")
    if await git(runtime, Path(top), caller.env, "check-ignore", FILE):
        lines.append(f"Git ignores that file, so add it with `git add --force {FILE}`.")
    return Report({"file": str(file.path), "shared": list(map(_data, written))}, "\n".join(lines))


def _check(memory: Memory, project: Project) -> None:
    if memory.author:
        raise UserError(f"{memory.id} is by {memory.author}, so it is theirs to share")
    if memory.project not in (project.key, GLOBAL):
        raise UserError(f"{memory.id} belongs to another project; share it from that one's folder")
    if memory.kind == SUGGESTION:
        raise UserError(f"that is a suggestion; first run `claude-hooks rules accept {memory.id}`")
    if memory.is_marked("wrong"):
        raise UserError(f"{memory.id} is marked wrong; first run `claude-hooks memory edit` on it")


def _is_version(new: Entry, old: Entry) -> bool:
    return old.id == new.id and (entries.has_unique_id(old) or old.author == new.author)


def _meant_by(given: str, found: list[Entry], project: Project) -> list[Entry]:
    """By its id in the file, or by the one under which it is followed here."""
    start = bare_id(given)

    def ids_of(entry: Entry) -> tuple[str, str]:
        return entry.key, entries.followed_id(entry, project.key)

    meant = [one for one in found if start in ids_of(one)]
    if not meant and len(start) >= _SHORTEST_ID:
        meant = [one for one in found if any(i.startswith(start) for i in ids_of(one))]
    if not meant:
        raise UserError(f"{FILE} has no entry {start}; `claude-hooks team list` shows them")
    if len({entries.source_for(one, project.key) for one in meant}) > 1:
        raise UserError(f"several entries fit {start}; give more of the id, or edit {FILE}")
    return meant


def _line(entry: Entry) -> str:
    kind = "rule" if entry.kind == RULE else entry.kind
    about = " ".join(str(one) for one in (entry.day, kind) if one)
    return f"[{entry.key}] {about}{byline(entry.author)}: {one_line(entry.text, _LINE_CHARS)}"


def _data(entry: Entry) -> dict[str, Any]:
    names = ("kind", "author", "day", "tags", "files", "text")
    return {"id": entry.key} | {name: getattr(entry, name) for name in names}


COMMANDS = [
    Command("memory share", share),
    Command("memory unshare", unshare),
    Command("rules share", share_rules),
    Command("rules unshare", unshare),
    Command("team init", initialise),
    Command("team list", list_entries, reads=True),
]
