"""What the notes feature adds to the daemon."""

import asyncio
import os

from claude_hooks.daemon.core.commands import Command
from claude_hooks.daemon.core.feature import Call, Check, Hook, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.memory.sources.notes import commands
from claude_hooks.daemon.memory.sources.notes.index import MIGRATIONS, NoteSections, NotesIndex
from claude_hooks.daemon.memory.sources.notes.watcher import Follower


async def _start(runtime: Runtime) -> None:
    await runtime.service(Follower).restart()


async def _stop(runtime: Runtime) -> None:
    runtime.service(Follower).stop()


async def _poke(runtime: Runtime, _: Call[events.Event]) -> None:
    runtime.service(Follower).poke()


async def _live_checks(runtime: Runtime) -> list[Check]:
    index, checks = runtime.service(NotesIndex), []
    for one in await index.folders():
        data, text = await commands.describe(index, one)
        fix = "correct the notes that `claude-hooks notes list` names" if data["errors"] else ""
        if not await asyncio.to_thread(os.path.isdir, one.folder):
            text, fix = f"{one.folder} is missing", "bring it back, or run `notes remove` on it"
        checks.append(Check("notes", text.partition("\n")[0].rstrip("."), fix))
    return checks


PARTS = Parts(
    hooks=[Hook(event, _poke, later=True) for event in (events.SessionStart, events.Stop)],
    commands=[
        Command("notes add", commands.add),
        Command("notes list", commands.list_folders),
        Command("notes remove", commands.remove),
    ],
    command_groups={"notes": "Recall from an Obsidian vault or any folder of Markdown."},
    stores=[NoteSections()],
    migrations=MIGRATIONS,
    start=_start,
    stop=_stop,
    live_checks=_live_checks,
)
