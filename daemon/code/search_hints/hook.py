"""The hook. It reads the graph as last built, since a search must not wait for indexing."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import apsw

from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.code.index import graphs
from claude_hooks.daemon.code.index.config import CodeGraphConfig
from claude_hooks.daemon.code.index.stamps import stamp_of
from claude_hooks.daemon.code.index.store import opened
from claude_hooks.daemon.code.search_hints import SearchHintsConfig
from claude_hooks.daemon.core.feature import Call, Check, Hook, Parts
from claude_hooks.daemon.core.framing import counted, one_line
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import TEXT_EDITS, PostToolUse, PreToolUse
from claude_hooks.daemon.workspace.shell.model import TooLargeError
from claude_hooks.daemon.workspace.shell.scripts import script_of
from claude_hooks.daemon.workspace.trust import project_folder
from claude_hooks.providers.lazy_regex import lazy_regex

_SEARCHERS = ("grep", "egrep", "rg", "ag")
_VALUED = "-e -f -g -t -T -A -B -C -m --glob --type --include --exclude --exclude-dir --regexp"
_IDENTIFIER = lazy_regex(
    r"\^?(?:(?:async )?(?:def|class|function|func|fn|struct) )?(?:\\[b<])?"
    r"([A-Za-z_]\w{2,79})(?:\\[b>]|\\?\()?"
)


class Edits:
    def __init__(self, _: Runtime) -> None:
        self.last: dict[str, float] = {}  # by project


async def note_edit(runtime: Runtime, call: Call[PostToolUse]) -> None:
    runtime.service(Edits).last[project_folder(call)] = call.time


async def hint(runtime: Runtime, call: Call[PreToolUse]) -> Reply | None:
    named = next(filter(None, map(_IDENTIFIER.fullmatch, await _patterns(call))), None)
    if not named or not (repository := find_repository(call.cwd)):
        return None
    key, event, root = f"hint:{named[1]}", call.event, str(repository.top)
    if key in await runtime.seen.items(event.session_id, event.agent_id):
        return None
    most = runtime.config[SearchHintsConfig].max_hits
    edited = runtime.service(Edits).last.get(root, 0)
    with suppress(apsw.Error):  # there is no graph yet, or it is being made again
        if line := _line(root, graphs.folder_of(runtime, root), named[1], most, edited):
            return Reply([Section(Order.GRAPH, [Item(line, key)])])
    return None


async def _patterns(call: Call[PreToolUse]) -> list[str]:
    if call.event.tool_name == "Grep":
        return [str(call.event.tool_input.get("pattern"))]
    if not any(name in call.event.command for name in ("grep", "rg ", "ag ")):
        return []
    with suppress(TooLargeError):
        return [
            pattern
            for one in (await script_of(call)).commands
            if (words := one.operands(_VALUED)[one.program == "git" :]) or one.has("-e")
            if one.program in _SEARCHERS or (one.program == "git" and "grep" in one.arguments[:1])
            if not one.stdin.sources and one.context.place == "here"  # else it filters other text
            for pattern in one.values("-e", "--regexp") or words[:1]
        ]
    return []


def _line(root: str, folder: Path, name: str, most: int, edited: float) -> str:
    """A few reads by index, which take less than a hop to a thread would."""
    with opened(folder) as store:
        condition = "symbols.id IN (SELECT id FROM symbols WHERE name = ? LIMIT ?)"
        found = [one for one in store.symbols(condition, name, most + 2) if one.qualname]
        places = []
        for one in found if len(found) <= most else []:
            ((stamp,),) = store.rows("SELECT stamp FROM files WHERE id = ?", one.file)
            if stamp != stamp_of(f"{root}/{one.path}"):
                return ""
            query = "SELECT count(*), total(guess) FROM edges WHERE target = ?"
            ((users, guessed),) = store.rows(query, one.id)
            callers = f", {counted(users, 'caller')}" + (
                f" ({guessed:.0f} guessed)" if guessed else ""
            )
            is_sure = users and edited < store.note("checked")  # "0" would pass for dead code
            places.append(
                f"{one.qualname} is defined at {one.path}:{one.line}{callers if is_sure else ''}"
            )
        when = f"{datetime.fromtimestamp(store.note('checked') or 0):%b %d %H:%M}"
        return one_line(f"Code graph as of {when}: {'; '.join(places)}.", 600) if places else ""


def _checks(host: Host) -> Iterator[Check]:
    if not host.config[CodeGraphConfig].enabled:
        yield Check("search_hints", "they need the graph", "run `claude-hooks enable code_graph`")


PARTS = Parts(
    hooks=[Hook(PreToolUse, hint, "Grep|Bash"), Hook(PostToolUse, note_edit, TEXT_EDITS)],
    checks=_checks,
)
