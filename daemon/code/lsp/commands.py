"""`claude-hooks lsp`."""

import re
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import redact_within
from claude_hooks.client.common.repository import find_repository
from claude_hooks.daemon.code.diagnostics import Diagnostic, line_of, source_text
from claude_hooks.daemon.code.lsp import project
from claude_hooks.daemon.code.lsp.compile_check import is_set_off
from claude_hooks.daemon.code.lsp.engine import LspEngine, Site
from claude_hooks.daemon.code.lsp.session_diagnostics import owner_of
from claude_hooks.daemon.code.lsp.workspace import LspWorkspace
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.framing import counted, one_line
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.known import session_id_in
from claude_hooks.daemon.hosts.replies import utf16_units
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.daemon.workspace.trust import top_of
from claude_hooks.providers.errors import ProviderError
from claude_hooks.providers.lsp.server import path_of

File = Annotated[str, Meta(description="A file in a trusted project.")]
Line = Annotated[int, Meta(ge=1, description="Counted from 1.")]
At = Annotated[str, Meta(min_length=1, description="A name on that line, or a column from 1.")]

_MOST_SHOWN = 100
_HOVER_CHARS = 4000


async def status(runtime: Runtime, caller: Caller) -> Report:
    """List the language servers and compile checks."""
    rows = []
    try:
        project.settings_of(top_of(caller.folder(None)), caller.env)
    except UserError as error:
        await caller.note(str(error))
    for site in runtime.service(LspEngine).sites.values():
        for one in site.workspaces.values():
            server, fault = one.supervised.running, one.supervised.last_fault
            state = f"running, {counted(len(server.documents), 'file')} open" if server else ""
            idle = f"failed: {fault}" if one.supervised.crashes else "stopped"
            rows.append({"project": site.root, "name": one.name, "state": state or idle})
        for check in site.checks.values():
            found = "no result" if check.last is None else counted(len(check.last), "finding")
            state = "checking" if site.background.is_busy(check) else found
            rows.append({"project": site.root, "name": check.name, "state": state})
    lines = [f"{row['name']:<14} {row['project']}: {row['state']}" for row in rows]
    return Report(rows, "\n".join(lines) or "None has been needed yet.")


async def restart(runtime: Runtime, caller: Caller) -> Report:
    """Stop this project's language servers, so that the next use starts them afresh."""
    folder = caller.folder(None)
    root = (await runtime.service(Projects).meant_by(caller, folder)).folder
    await runtime.service(LspEngine).close(root)
    return Report({"project": root}, "Stopped; the next use starts them.")


async def diagnostics(runtime: Runtime, caller: Caller, file: File) -> Report:
    """List the errors and warnings that the language server and compile checks find in a file."""
    site, path = await _site_of(runtime, caller, file)
    checks = [check for key, check in site.checks.items() if is_set_off(key, path)]
    found, faults = list[Diagnostic](), []
    if site.workspace_for(path) or not checks:
        workspace = await _workspace(caller, site, path)
        try:
            async with workspace.turn() as server:
                found += await workspace.diagnose(server, path)
                if server.fault:
                    faults.append(f"{workspace.name} may miss errors: {server.fault}")
        except ProviderError as error:
            faults.append(str(error))
    for check in checks:
        if fault := await check.run(site.env, site.settings.compile_aware.timeout_seconds):
            faults.append(fault)
        found += [one for one in check.current() or () if one.file == str(path)]
    if faults and not found:
        raise UserError("; ".join(faults))
    owner = owner_of(site, path)
    is_foreign = owner not in ("", session_id_in(caller.env))
    lines = [f"As session {owner[:8]} has just edited it:"] if is_foreign else []
    lines += _capped([one.shown(caller.cwd) for one in found]) or ["No errors or warnings."]
    data = {"diagnostics": found, "owner": owner or None, "faults": faults}
    return caller.prose(data, "\n".join(lines + faults))


async def hover(runtime: Runtime, caller: Caller, file: File, line: Line, at: At) -> Report:
    """Show the type and documentation of a name, from the language server."""
    answer = await _ask(runtime, caller, "hover", file, line, at)
    contents = answer.get("contents") if isinstance(answer, dict) else None
    parts = contents if isinstance(contents, list) else [contents]
    texts = [one.get("value", "") if isinstance(one, dict) else one or "" for one in parts]
    text = redact_within("\n".join(texts).strip(), _HOVER_CHARS)
    return caller.prose({"text": text}, text or "The server has nothing on it.")


async def definition(runtime: Runtime, caller: Caller, file: File, line: Line, at: At) -> Report:
    """Find where a name is defined, through the language server."""
    return _places(caller, await _ask(runtime, caller, "definition", file, line, at))


async def references(runtime: Runtime, caller: Caller, file: File, line: Line, at: At) -> Report:
    """Find every use of a name, through the language server."""
    return _places(caller, await _ask(runtime, caller, "references", file, line, at))


async def _site_of(runtime: Runtime, caller: Caller, file: str) -> tuple[Site, Path]:
    path = caller.path(file.replace("\0", "")).resolve()
    if source_text(path) is None:
        raise UserError(f"{file} is not a text file of up to 2 MiB")
    start = caller.cwd if path.is_relative_to(caller.cwd) else str(path.parent)
    root = str(found.top) if (found := find_repository(str(path.parent))) else start
    runtime.refuse_if_opted_out(caller, str(path.parent))
    site = await runtime.service(LspEngine).site(root, caller.env)
    site.catch_up_soon()
    return site, path


async def _workspace(caller: Caller, site: Site, path: Path) -> LspWorkspace:
    if workspace := site.workspace_for(path):
        if workspace.has_to_load() and not caller.is_model:
            await caller.note(f"Waiting for {workspace.name} to load the project.")
        return workspace
    suffix = project.suffix_of(path.name)
    usual = [one.command[0] for one in project.usual_servers() if suffix in one.extensions]
    install = f"install {' or '.join(usual)}, or " if usual else ""
    raise UserError(f"no language server takes {path.name}; {install}name one in {project.FILE}")


async def _ask(runtime: Runtime, caller: Caller, method: str, file: str, line: int, at: str) -> Any:
    site, path = await _site_of(runtime, caller, file)
    workspace = await _workspace(caller, site, path)
    async with workspace.turn() as server:
        await workspace.diagnose(server, path)  # a server that is still loading answers in part
        text = "".join(server.documents[path].text.split("\n")[line - 1 : line])
        named = re.search(rf"(?<!\w){re.escape(at)}(?!\w)", text)
        if not (at.isdecimal() and 0 < int(at) <= len(text)) and not named:
            missing = f"column {at}" if at.isdecimal() else at
            raise UserError(f"line {line} of {file} has no {missing}")
        start = named.start() + at.rfind(".") + 1 if named and not at.isdecimal() else int(at) - 1
        position = {"line": line - 1, "character": utf16_units(text[:start])}
        parameters = {"textDocument": {"uri": path.as_uri()}, "position": position}
        extra = {"context": {"includeDeclaration": False}} if method == "references" else {}
        return await server.connection.request(f"textDocument/{method}", parameters | extra)


def _places(caller: Caller, answer: Any) -> Report:
    places, lines, texts = [], list[str](), dict[Path, list[str]]()
    for one in answer if isinstance(answer, list) else filter(None, [answer]):
        path = path_of(one.get("targetUri") or one["uri"])
        start = (one.get("targetSelectionRange") or one["range"])["start"]
        line, column = start["line"] + 1, start["character"] + 1
        places.append({"file": str(path), "line": line, "column": column})
        if len(lines) < _MOST_SHOWN and path not in texts:
            texts[path] = (source_text(path) or "").split("\n")
        name = path.relative_to(caller.cwd) if path.is_relative_to(caller.cwd) else path
        code = one_line(redact_within(line_of(texts.get(path, []), line), 1000), 160)
        lines.append(f"{name}:{line}:{column}: {code}")
    return caller.prose(places, "\n".join(_capped(lines)) or "The server finds none.")


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_SHOWN
    return lines[:_MOST_SHOWN] + ([f"and {more:,} more"] if more > 0 else [])
