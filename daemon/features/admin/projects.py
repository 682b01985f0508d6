"""Commands about projects and trust."""

from typing import Annotated

from msgspec import Meta

from ....client.errors import UserError
from ...core.commands import Caller, Report
from ...core.runtime import Runtime
from ...workspace import trust
from ...workspace.projects import Project, Projects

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
        f"Trusted  {'yes' if trusted else 'no'}",
    ]
    return Report(data, "\n".join(lines))


async def list_all(runtime: Runtime, caller: Caller) -> Report:
    """List the known projects."""
    projects = runtime.service(Projects)
    known, label = await projects.known(), await projects.labeller()
    return Report(
        [{"key": key, "folder": folder, "label": label(key)} for key, folder in known.items()],
        "\n".join(f"{key}  {folder}".rstrip() for key, folder in known.items()) or "None yet.",
    )


async def merge(
    runtime: Runtime,
    caller: Caller,
    source: Annotated[str, Meta(description="The key or folder of the project to absorb.")],
    target: Annotated[
        str, Meta(description="The key or folder of the project that absorbs it.")
    ] = ".",
) -> Report:
    """Make two projects one, such as after a repository's URL has changed."""
    projects = runtime.service(Projects)
    old, new = [await projects.meant_by(caller, name) for name in (source, target)]
    if old.key == new.key:
        raise UserError(f"both are already the project {new.key}")
    await projects.merge(old.key, new.key)
    return Report({"source": old.key, "target": new.key}, f"Merged {old.key} into {new.key}.")


async def set_trust(
    runtime: Runtime,
    caller: Caller,
    *,
    revoke: Annotated[bool, Meta(description="Withdraw the trust.")] = False,
    project: Folder = None,
) -> Report:
    """Allow programs that lie inside this project to be run."""
    folder = (await _at(runtime, caller, project)).folder
    await trust.set_trusted(runtime, folder, not revoke)
    text = f"{folder} is {'no longer' if revoke else 'now'} trusted."
    return Report({"folder": folder, "trusted": not revoke}, text)


async def _at(runtime: Runtime, caller: Caller, given: str | None) -> Project:
    folder = caller.folder(given)
    return await runtime.service(Projects).at(folder, folder, caller.env)
