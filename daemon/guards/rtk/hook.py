"""The hook that asks rtk for a rewrite."""

import asyncio
import os
import re
import shutil
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from claude_hooks.client.common.files import file_stamp
from claude_hooks.daemon.core.feature import Call, Check, Hook, Parts
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.markers import Markers
from claude_hooks.daemon.guards import verdicts
from claude_hooks.daemon.guards.decision_log import DecisionLog
from claude_hooks.daemon.guards.rtk import RtkConfig
from claude_hooks.daemon.guards.rtk.permissions import could_match
from claude_hooks.daemon.hosts.events import PreToolUse
from claude_hooks.daemon.workspace.shell.model import TooLargeError
from claude_hooks.daemon.workspace.shell.scripts import script_of
from claude_hooks.daemon.workspace.trust import find_program, project_folder
from claude_hooks.providers.child import in_waiting_thread, run_briefly
from claude_hooks.providers.errors import ProviderError, RefusedError

_PROBLEM = "rtk"
_FIX = "install a current rtk (Rust Token Killer), or run `claude-hooks disable rtk`"
_LONGEST = 20_000
_SCANNING_SECONDS = 0.4  # of the hook's time, kept for the rewrite's own check
# rtk says 3 whenever no allow rule of the user's applies. Both go through Claude Code's prompt.
_REWRITTEN = (0, 3)
_LEFT_ALONE = (1, 2)


async def rewrite(runtime: Runtime, call: Call[PreToolUse]) -> Reply | None:
    command, config = call.event.command, runtime.config[RtkConfig]
    if not command.strip() or len(command) > _LONGEST or command[0] == "-" or "\0" in command:
        return None
    if runtime.service(Markers).only_judges(call):  # rtk keeps a history of commands
        return None
    if not (program := await find_program(runtime, "rtk", call.env, project_folder(call))):
        return None
    try:
        if await asyncio.to_thread(could_match, call, await script_of(call)):
            return None
        rewritten = await in_waiting_thread(_ask_rtk, program, call, config.min_version)
    except TooLargeError:
        return None
    except ProviderError as error:
        runtime.problems.report(
            _PROBLEM, f"Commands are not rewritten: {error}", _FIX, incident=True
        )
        return None
    runtime.problems.clear(_PROBLEM)
    if not rewritten or rewritten == command.strip():
        return None
    if config.log_rewrites:
        runtime.service(DecisionLog).add(call, "rewrite", "rtk", "rewrite", rewritten)
    new_input = call.event.tool_input | {"command": rewritten}
    after = call.about(msgspec.structs.replace(call.event, tool_input=new_input))
    findings = await _findings(runtime, after)
    known = {(one.guard, one.rule) for one in (await _findings(runtime, call) if findings else ())}
    fresh = [one for one in findings if (one.guard, one.rule) not in known]
    return replace(verdicts.deliver(runtime, after, fresh), new_input=new_input)


async def _findings(runtime: Runtime, call: Call[PreToolUse]) -> list[verdicts.Finding]:
    active = [parts for _, parts in FeatureSet.of(runtime).active()]
    return [one for parts in active for one in await verdicts.findings_of(runtime, parts, call)]


def _ask_rtk(program: str, call: Call[PreToolUse], oldest: str) -> str:
    _require(_version(program, file_stamp(Path(program))), program, oldest)
    seconds = call.deadline - time.monotonic() - _SCANNING_SECONDS
    cwd = call.cwd if os.path.isdir(call.cwd) else None
    done = run_briefly([program, "rewrite", call.event.command], seconds, call.env, cwd)
    if done.returncode not in _REWRITTEN + _LEFT_ALONE:
        raise RefusedError(f"`rtk rewrite` exited with {done.returncode}")
    return done.stdout.decode(errors="replace").strip() if done.returncode in _REWRITTEN else ""


@lru_cache(maxsize=8)
def _version(program: str, _stamp: object) -> str:
    found = re.search(rb"\d+(?:\.\d+)+", run_briefly([program, "--version"], 0.5).stdout)
    return found[0].decode() if found else "0"


def _require(version: str, program: str, oldest: str) -> None:
    if list(map(int, version.split("."))) < list(map(int, oldest.split("."))):
        raise RefusedError(f"{program} is version {version}, and {oldest} is needed")


def _checks(host: Host) -> Iterator[Check]:
    try:
        if not (program := shutil.which("rtk")):
            raise RefusedError("rtk is not on the PATH, so commands pass unchanged")
        _require(version := _version(program, None), program, host.config[RtkConfig].min_version)
        yield Check("rtk", f"{version}, {program}")
    except ProviderError as error:
        yield Check("rtk", str(error), _FIX)


PARTS = Parts(hooks=[Hook(PreToolUse, rewrite, "Bash")], checks=_checks)
