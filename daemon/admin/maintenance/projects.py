"""Commands about projects and trust."""

from typing import Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.feature import Call, Check
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import SessionStart
from claude_hooks.daemon.workspace import trust
from claude_hooks.daemon.workspace.project_doubts import mark_told, open_doubts, settle
from claude_hooks.daemon.workspace.project_names import short_names
from claude_hooks.daemon.workspace.projects import Project, Projects

Folder = Annotated[str | None, Meta(title="DIR", description="A folder other than the current.")]


async def show(runtime: Runtime, caller: Caller, *, project: Folder = None) -> Report:
    """Show the project that a folder belongs to."""
    found = await _at(runtime, caller, project)
    trusted = await trust.is_trusted(runtime, found.folder)
    data = {"key": found.key, "folder": found.folder, "aliases": found.aliases, "trusted": trusted}
    lines = [
        f"Key      {found.key}",
        f"Folder   {found.folder}",
        *(f"Alias    {alias}" for alias in found.aliases),
        *(f"Recalls  {key}, in {folder}" for key, folder in found.inner.items()),
        f"Trusted  {'yes' if trusted else 'no'}",
    ]
    return Report(data, "\n".join(lines))


async def list_all(runtime: Runtime, caller: Caller) -> Report:
    """List the known projects."""
    projects = runtime.service(Projects)
    known, label = await projects.known(), await projects.labeller()
    names = short_names(map(label, known))
    rows = [
        {"key": key, "folder": folder, "label": label(key), "name": names[label(key)]}
        | {"aliases": (await projects.named(key)).aliases}
        for key, folder in known.items()
    ]
    lines = [f"{key}  {folder}".rstrip() for key, folder in known.items()]
    return Report(rows, "\n".join(lines) or "None yet.")


async def merge(
    runtime: Runtime,
    caller: Caller,
    source: Annotated[str, Meta(description="The key or folder of the project to absorb.")],
    target: Annotated[
        str, Meta(description="The key or folder of the project that absorbs it.")
    ] = ".",
) -> Report:
    """Make two projects one, such as after a repository was renamed. It cannot be undone."""
    projects = runtime.service(Projects)
    old, new = [await projects.meant_by(caller, name, registers=True) for name in (source, target)]
    if old.key == new.key:
        raise UserError(f"both are already the project {new.key}")
    await projects.merge(old.key, new.key)
    return Report({"source": old.key, "target": new.key}, f"Merged {old.key} into {new.key}.")


async def keep_apart(
    runtime: Runtime,
    caller: Caller,
    project: Annotated[str, Meta(description="Its key or folder.")] = ".",
) -> Report:
    """Say that a project is none of those that `doctor` offers to merge it with."""
    key = (await runtime.service(Projects).meant_by(caller, project, registers=True)).key
    settled = await settle(runtime, key)
    text = f"{key} stays apart." if settled else f"No other project is taken for {key}."
    return Report({"key": key, "settled": len(settled)}, text)


async def announce_doubts(runtime: Runtime, call: Call[SessionStart]) -> Reply | None:
    """Once, and to the user alone: the other project may be another client's."""
    if not call.attended:
        return None
    project = await runtime.service(Projects).at(call.cwd, call.start_folder, call.env)
    doubts = [doubt for doubt in await open_doubts(runtime, project.key) if not doubt.is_told]

    async def on_delivered(_: set[str]) -> None:
        await mark_told(runtime, doubts)

    lines = [f"claude-hooks: {'; '.join(filter(None, [one.finding, one.fix]))}." for one in doubts]
    return Reply(notice="\n".join(lines), on_delivered=on_delivered) if doubts else None


async def announce_lapsed_trust(runtime: Runtime, call: Call[SessionStart]) -> Reply | None:
    folder, lapsed = trust.project_folder(call), runtime.service(trust.Trusted).lapsed
    if await trust.is_trusted(runtime, folder) or folder not in lapsed or not call.attended:
        return None
    lapsed.remove(folder)
    return Reply(
        notice=f"claude-hooks: {folder} is another folder or repository than the one that you"
        " trusted. To trust this one, run `claude-hooks trust` in it."
    )


async def check_doubts(runtime: Runtime, caller: Caller) -> list[Check]:
    projects = runtime.service(Projects)
    if await projects.has_seen(caller.cwd):
        await projects.at(caller.cwd, caller.cwd, caller.env)  # it may have changed unseen
    doubts = await open_doubts(runtime)
    return [Check("project", doubt.finding, doubt.fix) for doubt in doubts if doubt.fix]


async def set_trust(
    runtime: Runtime,
    caller: Caller,
    *,
    revoke: Annotated[bool, Meta(description="Withdraw the trust.")] = False,
    project: Folder = None,
) -> Report:
    """Allow this project's programs to be run, and its notes and shared memories to be given."""
    folder = (await _at(runtime, caller, project)).folder
    await trust.set_trusted(runtime, folder, not revoke)
    text = f"{folder} is {'no longer' if revoke else 'now'} trusted."
    return Report({"folder": folder, "trusted": not revoke}, text)


async def _at(runtime: Runtime, caller: Caller, given: str | None) -> Project:
    folder = caller.folder(given)
    projects = runtime.service(Projects)
    return await projects.at(folder, folder, caller.env, registers=not caller.only_reads)
