"""What the engine does at each hook event. None waits for a server longer than its settings say."""

import asyncio
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.code.diagnostics import Diagnostic, source_text
from claude_hooks.daemon.code.index.stamps import checkout_stamp
from claude_hooks.daemon.code.lsp import project
from claude_hooks.daemon.code.lsp.compile_check import is_set_off
from claude_hooks.daemon.code.lsp.engine import LspEngine, Site, UntrustedError, usual_server
from claude_hooks.daemon.code.lsp.session_diagnostics import DiagnosticsTracker, Watches
from claude_hooks.daemon.code.lsp.workspace import LspWorkspace
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, PostToolUse, PreToolUse, SessionStart
from claude_hooks.daemon.workspace.trust import project_folder
from claude_hooks.providers.errors import ProviderError, UnreachableError

_SPARE_SECONDS = 0.15  # of a hook's time
_MOST_EDITED = 2000


class Advised:
    """The untrusted projects of which the user has been told."""

    def __init__(self, _: Runtime) -> None:
        self.roots: set[str] = set()


async def at_start(runtime: Runtime, call: Call[SessionStart]) -> None:
    with suppress(UserError):
        site = await _site(runtime, call)
        site.background.ask("warm-up", 0.5, site.warm_up)


async def before_tool(runtime: Runtime, call: Call[PreToolUse]) -> None:
    """A file is read before it is edited, which is the time to learn what was wrong already."""

    async def prepare() -> None:
        await runtime.jobs.give_way()
        with suppress(UserError, ProviderError):
            site = await _site(runtime, call)
            path = _within(site.root, call.cwd, call.event.tool_input.get("file_path"))
            if path:
                runtime.service(Watches).touch(call.event, path)
            if path and (workspace := site.workspace_for(path)) and workspace.current(path) is None:
                async with workspace.turn() as server:
                    await workspace.diagnose(server, path)

    runtime.spawn(prepare())


async def after_tool(runtime: Runtime, call: Call[PostToolUse]) -> Reply | None:
    root = project_folder(call)
    if not (path := _within(root, call.cwd, call.event.edited_file)):
        return await give_late(runtime, call)
    try:
        site = await _site(runtime, call)
    except UntrustedError as error:
        return _advice(runtime, call, root, path, error)
    except UserError:
        return None
    watches = runtime.service(Watches).of(call.event)
    earlier = site.editors.pop(path, ("", 0))[0]
    site.editors[path] = call.event.session_id, time.monotonic()
    site.last_editor = call.event.session_id
    if len(site.editors) > _MOST_EDITED:
        del site.editors[next(iter(site.editors))]
    for key, check in site.checks.items():
        if is_set_off(key, path):
            watch = watches.setdefault(check, DiagnosticsTracker(site, check.current, check.last))
            watch.since = time.monotonic()
            check.note_edit()
            site.compile_soon(key)
    if workspace := site.workspace_for(path):
        if earlier != call.event.session_id and earlier:
            watches.pop(path, None)
        checking = runtime.spawn(_check(runtime, call, site, workspace, path))
        patience = site.settings.session_locks.query_timeout_ms / 1000
        left = call.deadline - time.monotonic() - _SPARE_SECONDS
        await asyncio.wait([checking], timeout=min(patience, left))
    return runtime.service(Watches).news(call)


async def give_late(runtime: Runtime, call: Call[Event]) -> Reply | None:
    if project_folder(call) not in runtime.service(LspEngine).sites:
        return None
    site = await _site(runtime, call)
    if call.event.matched_name not in ("Read", "Grep", "Glob"):
        site.catch_up_soon()
    watches = runtime.service(Watches).of(call.event)
    for key, check in site.checks.items():
        if check in watches and check.is_overtaken and not site.background.is_busy(check):
            site.compile_soon(key)
    return runtime.service(Watches).news(call)


async def _site(runtime: Runtime, call: Call[Event]) -> Site:
    site = await runtime.service(LspEngine).site(project_folder(call), call.env)
    if (head := checkout_stamp(site.root)) not in (None, site.head):  # no edit brought this
        site.head = head
        runtime.service(Watches).drop(site)
        site.catch_up_soon()
        for key, check in site.checks.items():
            check.note_edit()
            check.last = None
            site.compile_soon(key)
    return site


async def _check(
    runtime: Runtime, call: Call[PostToolUse], site: Site, workspace: LspWorkspace, path: Path
) -> None:
    watches = runtime.service(Watches).of(call.event)
    touched = runtime.service(Watches).touch(call.event, path)
    before = call.event.text_before(source_text(path) or "")

    def watch(one: Path, known: list[Diagnostic] | None) -> None:
        fresh = DiagnosticsTracker(site, partial(workspace.current, one), known)
        watches[one] = watches[one] if one in watches and watches[one].site is site else fresh
        watches[one].since = time.monotonic()

    async def attempt() -> None:
        async with workspace.turn() as server:
            for other in workspace.neighbours(path):
                if other in touched and (known := workspace.last(other)) is not None:
                    watch(other, known)
            known = workspace.last(path) if before is None or path in watches else []
            if before and (path not in watches or watches[path].site is not site):
                known = await workspace.diagnose(server, path, before)
            watch(path, known)
            await workspace.diagnose(server, path)

    workspace.edits_waiting += 1
    try:
        try:
            await attempt()
        except UnreachableError:  # it has crashed, and the next turn starts it again
            await attempt()
    except ProviderError:
        return
    finally:
        workspace.edits_waiting -= 1
    runtime.spawn(_check_neighbours(runtime, workspace, path))


async def _check_neighbours(runtime: Runtime, workspace: LspWorkspace, path: Path) -> None:
    with suppress(ProviderError):
        for other in workspace.neighbours(path)[::-1]:
            await runtime.jobs.give_way()
            if workspace.edits_waiting:  # the next one's turn will do it
                return
            async with workspace.turn() as server:
                await workspace.diagnose(server, other, is_recent=False)


def _advice(
    runtime: Runtime, call: Call[Event], root: str, path: Path, error: UserError
) -> Reply | None:
    advised = runtime.service(Advised).roots
    if root in advised or not call.attended:
        return None
    is_configured = any(os.path.exists(f"{root}/{one}") for one in (project.FILE, "cclsp.json"))
    if not is_configured and not usual_server(root, project.suffix_of(path.name), call.env):
        return None
    advised.add(root)
    return Reply(notice=f"claude-hooks: {error}.")


def _within(root: str, cwd: str, given: object) -> Path | None:
    if not given or not isinstance(given, str) or "\0" in given:
        return None
    path = Path(os.path.realpath(os.path.join(cwd, given)))
    return path if path.is_relative_to(root) else None
