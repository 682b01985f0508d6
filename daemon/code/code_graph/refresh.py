"""Keeping each repository's graph up to date in the background, and giving its summary."""

import asyncio
import shutil
import time
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.repository import find_repository
from claude_hooks.client.setup import state_files
from claude_hooks.daemon.code.code_graph.summary import Summary
from claude_hooks.daemon.code.index import graphs
from claude_hooks.daemon.code.index.config import CodeGraphConfig
from claude_hooks.daemon.code.index.stamps import head_stamp
from claude_hooks.daemon.core.debounce import Debouncer
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.framing import section
from claude_hooks.daemon.core.merge import Item, Order, Reply
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, SessionStart, Stop, UserPromptSubmit
from claude_hooks.daemon.workspace.nesting import holds_home
from claude_hooks.providers.errors import ProviderError

_AFTER_START_SECONDS, _AFTER_TURN_SECONDS = 1.0, 2.0
_UNUSED_SECONDS = 90 * 24 * 3600
_MOST_SESSIONS = 256
_KEY = "graph:summary"


class GraphRefresher:
    def __init__(self, runtime: Runtime) -> None:
        self.refreshes = Debouncer(runtime)
        self.owed: Recent[str, None] = Recent(_MOST_SESSIONS)  # sessions that began with no summary


async def at_start(runtime: Runtime, call: Call[SessionStart]) -> Reply | None:
    _refresh_soon(runtime, call, _AFTER_START_SECONDS)
    if _KEY in await runtime.seen.items(call.event.session_id):
        return None
    if not (reply := _summary(runtime, call)):
        owed = runtime.service(GraphRefresher).owed
        owed[call.event.session_id] = None
    return reply


async def at_prompt(runtime: Runtime, call: Call[UserPromptSubmit]) -> Reply | None:
    upkeep, session = runtime.service(GraphRefresher), call.event.session_id
    if session not in upkeep.owed:
        return None
    reply = _summary(runtime, call)
    if reply or not upkeep.refreshes.is_busy(_root(call)):
        del upkeep.owed[session]
    return reply


async def at_stop(runtime: Runtime, call: Call[Stop]) -> None:
    _refresh_soon(runtime, call, _AFTER_TURN_SECONDS)


async def stop(runtime: Runtime) -> None:
    runtime.service(GraphRefresher).refreshes.cancel_all()


def _root(call: Call[Event]) -> str:
    """Empty outside a repository and in one for dotfiles, since either may be a whole home."""
    repository = find_repository(call.cwd)
    return str(repository.top) if repository and not holds_home(repository) else ""


def _summary_file(runtime: Runtime, root: str) -> Path:
    return graphs.folder_of(runtime, root) / "summary.json"


def _summary(runtime: Runtime, call: Call[Event]) -> Reply | None:
    root, room = _root(call), runtime.config[CodeGraphConfig].max_inject_chars
    summary = Summary.read(_summary_file(runtime, root)) if root and room else None
    if not summary or not summary.holds(root, head_stamp(root)):
        return None
    day = datetime.fromtimestamp(summary.checked).date()
    heading = f"Code as indexed on {day}; for callers, see the code_graph tools."
    items: list[Item] = []
    for part in summary.parts:
        if len(part) < room:
            items.append(Item(part, "" if items else _KEY))
            room -= len(part)
    return Reply([section(Order.GRAPH, heading, items)])


def _refresh_soon(runtime: Runtime, call: Call[Event], seconds: float) -> None:
    if root := _root(call):
        runtime.service(GraphRefresher).refreshes.ask(
            root, seconds, partial(_refresh, runtime, root, call)
        )


async def _refresh(runtime: Runtime, root: str, call: Call[Event]) -> None:
    from claude_hooks.daemon.code.code_graph import overview

    folder, head = graphs.folder_of(runtime, root), head_stamp(root)
    key, target = f"code_graph.{folder.name}", _summary_file(runtime, root)
    try:
        paths = await graphs.sources(runtime, root, call.env) if head else []
        if len(paths) >= runtime.config[CodeGraphConfig].min_source_files:
            await graphs.query_graph(runtime, root, paths, overview.write_summary, target, head)
            await asyncio.to_thread(_prune, folder.parent)
        else:
            target.unlink(missing_ok=True)
        runtime.problems.clear(key)
    except (UserError, ProviderError, RuntimeError) as error:
        fix = "run `claude-hooks graph build` there, or `claude-hooks disable code_graph`"
        runtime.problems.report(key, f"{root} has no code graph: {error}", fix, incident=True)


def _prune(parent: Path) -> None:
    """Graphs of work trees that are gone, or long unused."""
    from claude_hooks.daemon.code.index.worker_entry import ROOT_FILE

    for marker in (folder / ROOT_FILE for folder in state_files.ours_in(parent)):
        with suppress(OSError):
            is_old = marker.stat().st_mtime < time.time() - _UNUSED_SECONDS
            if is_old or not Path(marker.read_text("utf-8")).is_dir():
                shutil.rmtree(marker.parent)
