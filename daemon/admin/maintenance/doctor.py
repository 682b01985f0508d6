"""`claude-hooks doctor`: every feature's checks, each with its fix."""

import asyncio
import errno
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from claude_hooks.client import control, launch, rpc, service
from claude_hooks.client.common import optout, paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup import duplicates, hosts, service_plan, settings, skills, wiring
from claude_hooks.daemon.admin.maintenance import builtin_notes, other_hosts, projects, repairs
from claude_hooks.daemon.admin.maintenance.status import open_problems
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.config import General
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation.registration import (
    claude_code_version,
    dotted,
    offered_tools,
    registrations,
    tool_commands,
    wanted_skills,
)
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.dispatch import ECHO
from claude_hooks.providers.child import run_briefly
from claude_hooks.providers.errors import ProviderError

_INSTALL = "run `claude-hooks install`"
_LOW_DISK_BYTES = 100 << 20


async def doctor(
    host: Host,
    caller: Caller,
    *,
    fix: Annotated[bool, Meta(description="First apply the fixes that lose nothing.")] = False,
) -> Report:
    """Check the installation and name the fix for each fault."""
    checks = _all_checks(host, caller)
    if fix and await repairs.apply(host, caller, [check for check in checks if check.fix]):
        checks = _all_checks(host, caller)
    width = max(len(check.name) for check in checks)
    lines = [
        f"{'FAIL' if check.fix else 'ok':<4}  {check.name:<{width}}  {check.finding}"
        + (f"\n{'':<{width + 8}}Fix: {check.fix}" if check.fix else "")
        for check in checks
    ]
    healthy = not any(check.fix for check in checks)
    data = {"ok": healthy, "checks": [asdict(check) | {"ok": not check.fix} for check in checks]}
    return Report(data, "\n".join(lines), 0 if healthy else 1)


def _all_checks(host: Host, caller: Caller) -> list[Check]:
    active = FeatureSet.of(host).active()
    checks = [c for _, parts in reversed(active) if parts.checks for c in parts.checks(host)]
    if rpc.call_if_running(host.state, "ping"):
        checks += _round_trip()
        checks += [
            Check(**fields) for fields in rpc.call_if_running(host.state, "live-checks", 120) or ()
        ]
    checks += [Check("duplicates", *one) for one in duplicates.found(caller.cwd)]
    if not _is_only_for_others(host):
        checks += [_mcp(host, caller), builtin_notes.check(host, caller)]
    checks += [*other_hosts.checks(host), _marker(host, caller.cwd)]
    named = {check.name for check in checks if check.fix}
    return checks + [
        Check(p.key, p.message, p.fix) for p in open_problems(host) if p.key not in named
    ]


async def live_checks(runtime: Runtime, caller: Caller) -> Report:
    """Run the checks that need the daemon."""
    checks = await projects.check_doubts(runtime, caller)
    checks += await asyncio.to_thread(_folder_access, caller.cwd)
    for _, parts in FeatureSet.of(runtime).active():
        checks += await parts.live_checks(runtime) if parts.live_checks else ()
    return Report(checks)


def _folder_access(folder: str) -> list[Check]:
    """macOS grants ~/Documents and the like to the app that a process was started from."""
    try:
        os.scandir(folder).close()
    except OSError as error:
        if error.errno == errno.EPERM:
            fix = (
                "in this terminal, run `claude-hooks install --no-service` and"
                " `claude-hooks-daemon-ctl restart`"
            )
            return [Check("access", f"the system keeps the daemon out of {folder}", fix)]
    return []


def own_checks(host: Host) -> Iterator[Check]:
    error = host.config_file.error
    yield Check("config", error, "correct it") if error else Check("config", str(host.state.config))
    version = claude_code_version()
    yield Check("claude", dotted(version) if version else "not on the PATH; assumed to be current")
    yield _python()
    if _is_only_for_others(host):
        yield Check(
            "hooks", "Claude Code is not wired; `claude-hooks install --hosts claude` does it"
        )
    else:
        yield from (_hooks(host), _skills(host))
    yield _service(host)
    yield _daemon(host)
    yield _permissions(host)
    if host.state.root.exists():
        free = shutil.disk_usage(host.state.root).free
        fix = "free some disk space" if free < _LOW_DISK_BYTES else ""
        yield Check("disk", f"{free / 2**30:.1f} GiB free", fix)


async def own_live_checks(runtime: Runtime) -> list[Check]:
    if damage := await runtime.database.damage():
        fix = f"stop the daemon, move {runtime.state.database} away and start it"
        return [Check("queue", f"the job database is damaged: {damage}", fix)]
    failed = sum(group["count"] for group in await runtime.jobs.summary() if group["error"])
    fix = "see `claude-hooks jobs`" if failed else ""
    return [Check("queue", f"{await runtime.jobs.due()} jobs due, {failed} failing", fix)]


def _is_only_for_others(host: Host) -> bool:
    with suppress(UserError):
        return bool(hosts.wired_to(host.state)) and not wiring.registered_commands()
    return False


def _python() -> Check:
    """The one that the hooks run, which may be another than ours, or have broken since."""
    python = sys.executable
    with suppress(UserError, StopIteration):  # the check of the hooks says why
        python = next(iter(wiring.registered_commands().values()))[0]
    probe = [python, "-I", "-c", "import claude_hooks, sys; print(sys.version.split()[0])"]
    try:
        done = run_briefly(probe, 30)
        if not done.returncode:
            return Check("python", f"{done.stdout.decode().strip()}, {python}")
        fault = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    except ProviderError as error:
        fault = str(error)
    return Check("python", f"the hooks run {python}, which does not work: {fault}", _INSTALL)


def _hooks(host: Host) -> Check:
    path = paths.settings_file()
    try:
        if settings.load(path).get("disableAllHooks"):
            return Check("hooks", f"{path} sets disableAllHooks", "remove that setting")
        commands = wiring.registered_commands()
        if not commands and duplicates.has_plugin():
            return Check("hooks", "through the plugin; `claude-hooks install` makes them quicker")
        if not commands:
            return Check("hooks", f"none is registered in {path}", _INSTALL)
        if wiring.plan(host.state, registrations(host)):
            return Check("hooks", f"{path} does not match the features that are on", _INSTALL)
    except UserError as error:
        return _failed("hooks", error)
    return Check("hooks", f"{len(commands)} events in {path}")


def _round_trip() -> list[Check]:
    """Through a hook exactly as it is registered: interpreter, shim, key, socket and daemon."""
    payload = ECHO + b', "nonce": "%s"}' % os.urandom(8).hex().encode()
    env = {name: value for name, value in os.environ.items() if name != "CLAUDE_HOOKS_DISABLED"}
    try:
        command = next(iter(wiring.registered_commands().values()))
        began = time.perf_counter()
        done = run_briefly(command, 30, env, stdin=payload)
    except (StopIteration, UserError, ProviderError):
        return []  # the check of the hooks says why
    if done.stdout != payload:
        return [Check("round-trip", "a registered hook does not reach the daemon", _INSTALL)]
    return [Check("round-trip", f"{1000 * (time.perf_counter() - began):.0f} ms")]


def _service(host: Host) -> Check:
    if not (manager := service.of(host.state)):
        return Check("service", "none; hooks start the daemon on demand")
    if not service_plan.is_current(service_plan.wanted_files(host.state, manager)):
        return Check("service", f"{manager.files[-1]} is missing or out of date", _INSTALL)
    try:
        service.run(manager.query, 5)
    except UserError as error:
        return Check("service", f"{manager.name} does not have it: {error}", _INSTALL)
    return Check("service", f"{manager.name}, {manager.files[-1]}")


def _mcp(host: Host, caller: Caller) -> Check:
    path, tools = paths.claude_json(), len(tool_commands(host))
    try:
        if duplicates.has_plugin() and not wiring.registered_commands():
            return Check("mcp", "the plugin has no MCP server; `claude-hooks install` adds it")
        if tools and wiring.plan_mcp(host.state, wanted=True):
            return Check("mcp", f"this installation's server is not registered in {path}", _INSTALL)
    except UserError as error:
        return _failed("mcp", error)
    if not tools:
        return Check("mcp", "no feature that is on has tools")
    offered = len(offered_tools(host, caller.cwd, caller.env))
    if offered == tools:
        return Check("mcp", f"{tools} tools in {path}")
    rest = "the rest are not in use, and mcp.all_tools offers them too"
    return Check("mcp", f"in {path}; {offered} of {tools} tools are offered here; {rest}")


def _skills(host: Host) -> Check:
    """The hooks work without them, so it never fails."""
    with suppress(UserError):  # the check of the hooks says why
        if duplicates.has_plugin() and not wiring.registered_commands():
            return Check("skills", "through the plugin, which has them all")
    wanted, installed, taken = wanted_skills(host), skills.installed(), skills.taken()
    missing, spare = wanted - installed - taken, installed - wanted
    groups = {
        "installed": wanted & installed,
        "your own stand in for": wanted & taken,
        "not installed": missing,
        "installed but not in use": spare,
    }
    said = [f"{label}: {', '.join(sorted(names))}" for label, names in groups.items() if names]
    if missing or spare:
        said.append("`claude-hooks install` puts that right")
    return Check("skills", "; ".join(said) or "no feature that is on has any")


def _failed(name: str, error: UserError) -> Check:
    return Check(name, error.cause, error.fix or "mend that, then run `claude-hooks doctor` again")


def _daemon(host: Host) -> Check:
    daemon = control.status(host.state)
    finding, advice = control.finding_and_advice(daemon)
    if daemon["state"] == "running":
        return Check("daemon", finding)
    if daemon["state"] != "down":
        return Check("daemon", finding, advice)
    if host.state.starts.exists() and not host.state.ready.exists():
        fix = "mend the cause, then run `claude-hooks-daemon-ctl start`"
        return Check("daemon", f"it failed to start: {launch.last_words(host.state)}", fix)
    return Check("daemon", f"{finding}; {advice}")


def _permissions(host: Host) -> Check:
    state = host.state
    for path in repairs.private_paths(state):
        if os.name != "nt" and path.exists() and path.stat().st_mode & 0o077:
            return Check("permissions", f"others can read {path}", f"run `chmod go= '{path}'`")
    return Check(
        "permissions",
        "the state folder and key are private"
        if os.name != "nt"
        else "not checked; the folder has your profile's",
    )


def _marker(host: Host, cwd: str) -> Check:
    name = host.config[General].disable_marker_filename
    if optout.is_disabled(os.environ):
        return Check("opt-out", "CLAUDE_HOOKS_DISABLED is set in this shell")
    if marker := optout.nearest_marker(cwd, name):
        kept = ", ".join(sorted(optout.kept_in(cwd, name) or ())) or "nothing"
        return Check("opt-out", f"{marker} applies here and keeps {kept}")
    return Check("opt-out", "no marker applies here")
