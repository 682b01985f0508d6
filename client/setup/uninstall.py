"""`claude-hooks uninstall`. It needs the standard library only, since install.py runs it too.

What a later step needs is removed after it, so a run that fails can be repeated.
"""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

from claude_hooks.client import control, launch, rpc, service, system
from claude_hooks.client.common import install_record, paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.hosts import CLAUDE
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import (
    environment,
    hosts,
    installations,
    mcp_entry,
    overrides,
    portable,
    service_plan,
    settings,
    skills,
    state_files,
    wiring,
)
from claude_hooks.client.setup.plan import SetupStep, carry_out, listed
from claude_hooks.client.terminal import say


def state_in_use() -> State:
    """The one that the hooks name, unless CLAUDE_HOOKS_HOME names another."""
    registered = installations.local_state_of(paths.settings_file())
    elsewhere = (hosts.known_files(host, State()).values() for host in hosts.OTHERS.values())
    in_use = next(filter(None, chain([registered], *elsewhere)), None)
    return in_use if in_use and not os.environ.get("CLAUDE_HOOKS_HOME") else State()


def run(options: argparse.Namespace) -> int:
    here = paths.settings_file()
    registered = installations.local_state_of(here)
    state = state_in_use()
    others = installations.others(state)
    stays = bool(options.hosts) and CLAUDE not in options.hosts
    if registered and (registered.root != state.root or stays):
        others[here] = registered
    unwiring = _plan_other_hosts(state, options.hosts, others)
    sharing = [path for path, theirs in others.items() if theirs.root == state.root]
    if sharing and options.purge:
        raise UserError(
            f"{listed(sharing)} still uses the memories in {state}; uninstall there first, with"
            " CLAUDE_CONFIG_DIR set to that folder, or with --hosts for another agent"
        )
    steps = [] if here in others or stays else _plan_config_folder(state, list(others))
    steps += unwiring
    if not sharing:
        steps += _plan_daemon(state)
        steps.append(_state_step(state, purge=options.purge))
    serves_another = any(
        service.serves(make(), state) is False for make in service.MANAGERS.values()
    )
    if not others and not serves_another:
        _refuse_to_delete_itself()
        steps += environment.plan_removal(installations.list_file())
    try:
        if not carry_out(steps, options):
            return 0 if options.dry_run else 1
    except (UserError, OSError) as error:
        raise UserError(f"{error}. Not uninstalled yet: mend that and run this again") from None
    if others and not steps:
        say(
            f"Nothing was uninstalled here. Our hooks are in {listed(list(others))}: set"
            " CLAUDE_CONFIG_DIR to the folder of Claude Code's, or name the agent in --hosts."
        )
    else:
        say(_outcome(state, list(others), purge=options.purge))
    return 0


def _refuse_to_delete_itself() -> None:
    if os.name == "nt" and environment.is_current():
        raise UserError(
            "Windows does not let a running program delete itself",
            "in a clone of claude-hooks, run `python install.py --uninstall`",
        )


def _plan_other_hosts(state: State, named: list[str], others: dict[Path, State]) -> list[SetupStep]:
    """Those that stay are added to `others`. Unless named, they go with the last Claude Code."""
    known = {name: hosts.known_files(host, state) for name, host in hosts.OTHERS.items()}
    for file in chain(*known.values()):
        others.pop(file, None)
    is_last = not any(theirs.root == state.root for theirs in others.values())
    steps, recorded = [], install_record.wired_files(state)
    for name, host in hosts.OTHERS.items():
        for file, theirs in known[name].items():
            # With its hooks removed by hand, the MCP server's entry may be left.
            is_ours = theirs.root == state.root if theirs else file in recorded or name in named
            if is_ours and (name in named if named else is_last):
                steps += host.plan_removal(file, state)
            elif theirs:
                others[file] = theirs
    return steps


def _outcome(state: State, others: list[Path], *, purge: bool) -> str:
    sentences = ["Uninstalled."]
    if others:
        sentences.append(f"The program stays, since {listed(others)} still uses it.")
    contents = state_files.survey(state)
    if contents.memories:
        sentences.append(f"Your memories stay in {state}.")
    if purge and contents.foreign:
        sentences.append(f"Left, as not made by claude-hooks: {listed(contents.foreign)}.")
    return " ".join(sentences)


def _plan_config_folder(state: State, others: list[Path]) -> list[SetupStep]:
    here = paths.settings_file()
    steps = settings.plan_removal(state, here)
    steps += overrides.plan_restoring(state, here)  # second: a backup may hold an override
    steps += portable.plan_removal(wiring.paths_file() or portable.new_file())
    try:
        steps += mcp_entry.plan(paths.claude_json(), None)
    except UserError as error:
        if b'"CLAUDE_HOOKS_HOME"' in paths.claude_json().read_bytes():
            raise
        say(f"The MCP server's entry is skipped: {error}")
    shared_skills = {(path.parent / "skills").resolve() for path in others}
    if (here.parent / "skills").resolve() not in shared_skills:
        steps += skills.plan(wanted=())
    return steps


def _plan_daemon(state: State) -> list[SetupStep]:
    steps = []
    for file in overrides.overridden_files(state):  # whose hooks were removed by hand
        if file.resolve() != paths.settings_file().resolve():
            steps += overrides.plan_restoring(state, file)
    steps += service_plan.plan_removal(state)
    if launch.running_pid(state) is not None:
        steps.append(SetupStep("Stop the daemon", partial(control.stop_for_good, state)))
    if (state.root / "proxy").is_dir():
        steps.append(
            SetupStep("Stop the proxy, and undo its settings", partial(_undo_proxy, state))
        )
    return steps


def _undo_proxy(state: State) -> None:
    if python := _python_with_daemon():
        rpc.call_offline(state, rpc.request("unwire"), python=python)
        return
    # The environment is gone or broken. That must not leave a proxy running, or its service.
    service_plan.remove_proxy_service(state)
    lock = state.run / "proxy.lock"
    if lock.exists() and system.is_locked(lock):
        system.end_process(int(lock.read_bytes()), force=True)


def _python_with_daemon() -> str | None:
    """install.py runs under a Python that has neither the package nor what it depends on."""
    for python in (sys.executable, str(environment.program("python", environment.current()))):
        check = [python, "-I", "-c", "import claude_hooks.daemon.main"]
        with suppress(OSError):
            if not subprocess.call(check, stderr=subprocess.DEVNULL):
                return python
    return None


def _state_step(state: State, *, purge: bool) -> SetupStep:
    def doomed(contents: state_files.Contents) -> list[Path]:
        return contents.replaceable + contents.memories if purge else contents.replaceable

    def delete() -> None:
        contents = state_files.survey(state)  # again, since the daemon has run until now
        for path in sorted(doomed(contents), key=_deletion_order):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        for folder in contents.folders:
            with suppress(OSError):  # it holds something else
                folder.rmdir()

    what = "our files, with all memories," if purge else "our logs, keys, models and graphs"
    detail = "\n".join(map(str, doomed(state_files.survey(state))))
    return SetupStep(f"Delete {what} in {state}", delete, detail)


def _deletion_order(path: Path) -> tuple[bool, bool, bool]:
    """A file that proves another to be ours goes after it, in case this is interrupted."""
    return path.name == "config.last-good.toml", path.name == "config.toml", path.suffix == ".db"
