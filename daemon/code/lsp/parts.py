"""What the LSP engine adds to the daemon."""

import shutil
from collections.abc import Iterator

from claude_hooks.daemon.code.lsp import commands, hooks, project, propose
from claude_hooks.daemon.code.lsp.engine import LspEngine
from claude_hooks.daemon.core.commands import Command, Tool
from claude_hooks.daemon.core.feature import Check, Hook, Listener, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.workspace.trust import Distrusted

_POSITION = ("file", "line", "at")


async def _stop(runtime: Runtime) -> None:
    await runtime.service(LspEngine).close()


async def _distrust(runtime: Runtime, signal: Distrusted) -> None:
    await runtime.service(LspEngine).close(signal.folder)


def _checks(host: Host) -> Iterator[Check]:
    found = ", ".join(filter(shutil.which, (one.command[0] for one in project.usual_servers())))
    yield Check("lsp", found or "no usual server is on the PATH; a project may have its own")


PARTS = Parts(
    hooks=[
        Hook(events.SessionStart, hooks.at_start, later=True),
        Hook(events.PreToolUse, hooks.before_tool, "Read"),
        Hook(events.PostToolUse, hooks.after_tool),
        Hook(events.PostToolUseFailure, hooks.give_late),
        Hook(events.UserPromptSubmit, hooks.give_late),
    ],
    commands=[
        Command("lsp status", commands.status),
        Command("lsp diagnostics", commands.diagnostics, tool=Tool("lsp_diagnostics", ("file",))),
        Command("lsp hover", commands.hover, tool=Tool("lsp_hover", _POSITION)),
        Command("lsp definition", commands.definition, tool=Tool("lsp_definition", _POSITION)),
        Command("lsp references", commands.references, tool=Tool("lsp_references", _POSITION)),
        Command("lsp propose", propose.propose),
        Command("lsp restart", commands.restart),
    ],
    command_groups={"lsp": "Ask a language server, and set up compile checks."},
    listeners=[Listener(Distrusted, _distrust)],
    stop=_stop,
    checks=_checks,
)
