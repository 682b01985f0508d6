"""What companions add to the daemon."""

import os
import shutil
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.daemon.code.companions import CompanionsConfig
from claude_hooks.daemon.code.companions.indexers import Indexers
from claude_hooks.daemon.code.companions.known import COMPANIONS, Companion, modified, set_up_in
from claude_hooks.daemon.core.commands import Caller, Command, Report, Tool, Workplace
from claude_hooks.daemon.core.feature import Call, Check, Hook, Listener, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import TEXT_EDITS, PostToolUse, SessionStart, Stop
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.daemon.workspace.trust import (
    Distrusted,
    find_program,
    is_trusted,
    project_folder,
    top_of,
)


async def mention(runtime: Runtime, call: Call[SessionStart]) -> Reply | None:
    root = project_folder(call)
    if not (present := set_up_in(root)):
        return None
    _attend_to(runtime, root, call)
    held = await runtime.seen.items(call.event.session_id)
    items = [
        Item(f"{one.name} has an index of this project; see {one.mention}.", key)
        for one in present
        if (key := f"companion:{one.name}") not in held
        and await find_program(runtime, one.name, call.env, root)
    ]
    return Reply([Section(Order.GRAPH, items)])


async def note_edit(runtime: Runtime, call: Call[PostToolUse]) -> None:
    root = project_folder(call)
    if Path(call.cwd, call.event.edited_file).is_relative_to(root) and set_up_in(root):
        runtime.service(Indexers).edited.add(root)


async def after_turn(runtime: Runtime, call: Call[Stop]) -> None:
    if set_up_in(root := project_folder(call)):
        _attend_to(runtime, root, call)


async def show(
    runtime: Runtime,
    caller: Caller,
    *,
    project: Annotated[str | None, Meta(title="DIR", description="Another project.")] = None,
) -> Report:
    """Show the state of axon, gitnexus, claudemem and OpenWolf."""
    projects = runtime.service(Projects)
    root = (await projects.meant_by(caller, caller.folder(project))).folder
    data: dict[str, Any] = {
        one.name: await _state(runtime, caller, one, root) for one in COMPANIONS
    }
    lines = [f"{name:<10} {state}" for name, state in data.items()]
    folders = dict.fromkeys([root, *filter(None, (await projects.known()).values())])
    data["openwolf"] = list(filter(None, map(_wolf, folders)))
    lines += [
        f"OpenWolf   {one['folder']}: {', '.join(one['files'])}; changed on {one['changed']}"
        for one in data["openwolf"]
    ] or ["OpenWolf   in no known project"]
    return caller.prose(data, "\n".join(lines))


def _attend_to(runtime: Runtime, root: str, call: Call[Any]) -> None:
    indexers = runtime.service(Indexers)
    indexers.reindex_soon(root, call.env)
    is_due = isinstance(call.event, SessionStart) or indexers.hosted == root
    if is_due and os.path.isdir(f"{root}/.axon"):
        indexers.host_soon(root, call.env)


async def _state(runtime: Runtime, caller: Caller, companion: Companion, root: str) -> str:
    indexers = runtime.service(Indexers)
    program = await find_program(runtime, companion.name, caller.env, root)
    if companion not in set_up_in(root):
        return "not set up here" if program else "not installed"
    if not program:
        return "set up here, but not on the PATH"
    if companion.name == "axon" and indexers.hosted == root and indexers.host:
        return "its host is running" if indexers.host.running else indexers.host.last_fault
    if not await indexers.is_stale(companion, root, caller.env):
        return "up to date"
    if not indexers.may_run(companion):
        return "stale; set companions.reindex_claudemem to have it reindexed, which may cost money"
    if not await is_trusted(runtime, root):
        return "stale; run `claude-hooks trust` to have it reindexed"
    return "stale; about to be reindexed" if indexers.runs.is_busy(root) else "stale"


def _wolf(folder: str) -> dict[str, Any] | None:
    wolf = Path(folder, ".wolf")
    names = ("cerebrum.md", "anatomy.md", "memory.md", "buglog.json")
    files = [name for name in names if (wolf / name).is_file()]
    changed = datetime.fromtimestamp(max(modified(wolf / name) for name in [".", *files]))
    return {"folder": folder, "files": files, "changed": f"{changed:%Y-%m-%d}"} if files else None


async def _start(runtime: Runtime) -> None:
    if not runtime.config[CompanionsConfig].axon_host:
        await runtime.service(Indexers).stop_host()


async def _distrust(runtime: Runtime, signal: Distrusted) -> None:
    if runtime.service(Indexers).hosted == signal.folder:
        await runtime.service(Indexers).stop_host()


async def _stop(runtime: Runtime) -> None:
    runtime.service(Indexers).runs.cancel_all()
    await runtime.service(Indexers).stop_host()


def _checks(host: Host) -> Iterator[Check]:
    config, names = host.config[CompanionsConfig], [one.name for one in COMPANIONS]
    if unknown := config.args.keys() - names:
        yield Check(
            "companions", f"companions.args names {min(unknown)}", f"use {', '.join(names)}"
        )
    elif config.axon_host and not shutil.which("axon"):
        yield Check("companions", "axon is not on the PATH", "install it, or unset axon_host")
    else:
        yield Check("companions", ", ".join(filter(shutil.which, names)) or "none is installed")


def _is_any_set_up(place: Workplace) -> bool:
    root = top_of(place.folder)
    return bool(set_up_in(root) or _wolf(root))


_TOOL = Tool("code_graph_companions", ("root=project",), in_use=_is_any_set_up)

PARTS = Parts(
    hooks=[
        Hook(SessionStart, mention),
        Hook(PostToolUse, note_edit, TEXT_EDITS),
        Hook(Stop, after_turn, later=True),
    ],
    commands=[
        Command("companions", show),
        Command("graph companions", show, tool=_TOOL),
    ],
    listeners=[Listener(Distrusted, _distrust)],
    start=_start,
    stop=_stop,
    checks=_checks,
)
