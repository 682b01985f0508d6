"""`claude-hooks install`: the plan for installing, and the dialogue."""

import argparse
import os
import shlex
import sys
from functools import partial
from typing import Any

from claude_hooks.client import control, launch, rpc, service
from claude_hooks.client.common import builtin_memory, paths
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.hosts import CLAUDE, LABELS
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import (
    duplicates,
    environment,
    hosts,
    installations,
    picker,
    service_plan,
    skills,
    state_files,
    uninstall,
    wiring,
)
from claude_hooks.client.setup.entries import Registration
from claude_hooks.client.setup.options import parse
from claude_hooks.client.setup.plan import SetupStep, as_one, carry_out, listed, may_ask
from claude_hooks.client.terminal import Display, confirm, say

_NEW_CONFIG = state_files.CONFIG_HEADING + (
    b" Changes apply at once.\n# `claude-hooks config show` lists every key with its value.\n"
)
_OURS = "claude-hooks stores every finished turn, and brings back the few that bear on a prompt.\n"
_BESIDE_BUILTIN = (
    "\nClaude Code's own memory is the notes that Claude chooses to write, listed at each start.\n"
    f"{_OURS}They work side by side, and we never change those notes; `claude-hooks import` can"
    " copy them."
)
_WITHOUT_BUILTIN = (
    "\nClaude Code's own memory, the notes that Claude chooses to write, is off, and stays off.\n"
    f"{_OURS}It works with or without those notes; `claude-hooks import` can copy any that remain."
)


def run(words: list[str], prog: str = "claude-hooks install") -> int:
    options, state = parse(words, prog), State()
    if options.uninstall:
        return uninstall.run(options)
    _refuse_foreign_folder(state)
    asked = {"groups": options.groups, "flags": vars(options)}
    needs = rpc.call_offline(state, rpc.request("needs", asked))["result"]
    first_time = not state.config.exists()
    chosen, unchosen = _choose_hosts(options, state, ask=first_time and may_ask(options))
    newly_wired = [
        name for name in hosts.OTHERS if name in chosen and _plan_host(name, state, needs, options)
    ]
    steps = _plan_install(options, state, needs, chosen)
    if not carry_out(steps, options):
        return 0 if options.dry_run else 1
    control.start(state)
    is_wired = CLAUDE in chosen and not any(step.by_hand for step in steps)
    for command in needs["dialogues"]:
        _converse(state, command, options)
    for command in needs["demonstrations"] if is_wired else ():
        _run_and_show(state, command)
    if first_time:
        for name in (picked := picker.pick(needs["optional"], ask=may_ask(options))):
            _prepare(state, "enable", name=name)
        needs = rpc.call_offline(state, rpc.request("needs"))["result"] if picked else needs
        for offer in needs["offers"]:
            if CLAUDE in chosen or not offer["is_for_claude"]:
                _offer(state, offer, options)
    picks_up = " Claude Code picks the hooks up by itself, in running sessions too."
    say(f"\nInstalled claude-hooks {needs['version']}.{picks_up if is_wired else ''}")
    if any(step.by_hand for step in steps):
        say("One step is left to you: add the entries that are printed above.")
    for name in newly_wired:
        say(hosts.OTHERS[name].AFTER_INSTALLING)
    for name in unchosen:
        say(f"To give {LABELS[name]} the same memory: claude-hooks install --hosts {name}")
    remembers = not any(feature["name"] == "memory" for feature in needs["optional"])
    if steps and CLAUDE in chosen and remembers:
        say(_BESIDE_BUILTIN if builtin_memory.find(None, os.environ).is_on else _WITHOUT_BUILTIN)
    for warning in duplicates.found():
        say(f"Warning: {warning.finding}; {warning.fix}.")
    if str(paths.commands_folder()) in os.get_exec_path():
        return 0
    if sys.platform == "win32":
        say("To use the commands, open a new terminal.")
    else:
        folder = shlex.quote(str(paths.commands_folder()))
        say(f'To use the commands, add this to your shell profile: export PATH={folder}:"$PATH"')
    return 0


def _choose_hosts(
    options: argparse.Namespace, state: State, *, ask: bool
) -> tuple[list[str], list[str]]:
    """Those to wire, and the others that the user has. One that is wired stays so."""
    wired = hosts.wired_to(state)
    if wiring.registered_commands() or not (wired or options.hosts):
        wired.append(CLAUDE)
    chosen, unchosen = [*wired, *options.hosts], list[str]()
    for name, host in hosts.OTHERS.items():
        is_free = host.is_present() and not host.state_of(host.present_file())
        if name not in chosen and not options.hosts and is_free:
            question = f"{LABELS[name]} is here too. Give it the same memory?"
            is_wanted = ask and not options.dry_run and confirm(question, default=True)
            (chosen if is_wanted else unchosen).append(name)
    return chosen, unchosen


def _plan_host(
    name: str, state: State, needs: dict[str, Any], options: argparse.Namespace
) -> list[SetupStep]:
    wanted = [Registration(**fields) for fields in needs["registrations"]]
    if name != CLAUDE:
        host = hosts.OTHERS[name]
        return [
            step
            for file in hosts.files_to_wire(host, state, is_named=name in options.hosts)
            for step in host.plan(file, state, wanted, managed=options.managed)
        ]
    is_portable = wiring.prefers_portable(state) if options.portable is None else options.portable
    steps = wiring.plan(state, wanted, managed=options.managed, is_portable=is_portable)
    if options.portable is False and not (refusal := wiring.refusal_of_portable(state)).exists():
        steps.append(SetupStep("Note that portable entries are not wanted", refusal.touch))
    return steps + _plan_mcp(state, needs["tools"], options) + skills.plan(needs["skills"])


def _refuse_foreign_folder(state: State) -> None:
    """One that an earlier version was installed into is in use, whatever else it holds."""
    if state_files.has_been_used(state) or state.root == paths.default_state_folder().resolve():
        return
    foreign = state_files.survey(state).foreign
    check = rpc.request("config check")
    if state.config in foreign and rpc.call_offline(state, check)["result"]["ok"]:
        foreign.remove(state.config)  # it was written for us beforehand
    if foreign:
        raise UserError(
            f"{state} holds files that are not ours ({listed(foreign)}); set CLAUDE_HOOKS_HOME to"
            " a new or empty folder"
        )


def _plan_install(
    options: argparse.Namespace, state: State, needs: dict[str, Any], chosen: list[str]
) -> list[SetupStep]:
    def create_state() -> None:
        state.create()
        write_atomically(state.config, _NEW_CONFIG)

    def preparations(*, after_service: bool) -> list[SetupStep]:
        due = (one for one in needs["steps"] if one["after_service"] == after_service)
        return [SetupStep(one["summary"], partial(_prepare, state, one["command"])) for one in due]

    steps = [] if state.config.exists() else [SetupStep(f"Create {state.config}", create_state)]
    steps += environment.plan_switch() if options.managed else []
    steps += installations.plan_listing() if options.managed else []
    steps += environment.plan_commands(options.managed, [*needs["on"], *needs["skills"]])
    steps += [_plan_turning_on(state, name, needs) for name in needs["off"]]
    steps += preparations(after_service=False)
    for name in (one for one in LABELS if one in chosen):
        steps += _plan_host(name, state, needs, options)
    if state.successor.exists():
        steps.append(SetupStep(f"Remove {state.successor}", state.successor.unlink))
    steps += (for_service := _plan_service(state, options))
    if for_service or control.status(state)["pid"] is None:
        steps.append(
            SetupStep("Start the daemon", partial(_run_this_version, state, needs["version"]))
        )
    elif not _runs_this_version(state, needs["version"]):
        steps.append(
            SetupStep("Restart the daemon", partial(_run_this_version, state, needs["version"]))
        )
    return steps + preparations(after_service=True) + _plan_flags(state, needs)


def _plan_turning_on(state: State, name: str, needs: dict[str, Any]) -> SetupStep:
    return SetupStep(f"Turn on {name}: {needs['summaries'][name]}", partial(_enable, state, name))


def _plan_flags(state: State, needs: dict[str, Any]) -> list[SetupStep]:
    """For the flags that stand for a feature's own command."""
    steps = []
    for one in needs["flag_steps"]:
        if name := one["turn_on"]:
            steps.append(_plan_turning_on(state, name, needs))
        apply = _prepare if one["offline"] else _run_and_show
        steps.append(
            SetupStep(one["summary"], partial(apply, state, one["command"], **one["arguments"]))
        )
    return steps


def _plan_service(state: State, options: argparse.Namespace) -> list[SetupStep]:
    if options.no_service and service.choice(state) != "none":
        note = partial(write_atomically, state.service, b"none")
        return [
            *service_plan.plan_removal(state),
            SetupStep("Note that no service is wanted", note),
        ]
    if service.choice(state) == "none" and not options.service:
        return []
    if not options.service and service_plan.has_unrequested_agent(state):
        stop = SetupStep("Stop the daemon", partial(control.stop_for_good, state))
        return as_one(
            "Have hooks start the daemon, since under launchd it may not read ~/Documents",
            [*service_plan.plan_removal(state), stop],
        )
    manager = service.MANAGERS[options.service]() if options.service else None
    manager = manager or service.of(state) or service_plan.usable_manager()
    return service_plan.plan(state, manager, options.managed) if manager else []


def _runs_this_version(state: State, version: str) -> bool:
    daemon = control.status(state)
    return (daemon.get("environment"), daemon["version"]) == (str(environment.this_one()), version)


def _run_this_version(state: State, version: str) -> None:
    """Looked at again, since a hook may have brought the swap about meanwhile."""
    if launch.running_pid(state) is None:
        control.start(state)
    elif not _runs_this_version(state, version):
        control.restart(state)


def _plan_mcp(state: State, wanted: bool, options: argparse.Namespace) -> list[SetupStep]:
    """The hooks work without it, so a fault here does not stop us."""
    try:
        return wiring.plan_mcp(state, wanted=wanted, managed=options.managed)
    except UserError as error:
        say(f"The MCP server's entry is skipped: {error}")
        return []


def _offer(state: State, offer: dict[str, str], options: argparse.Namespace) -> None:
    if may_ask(options) and confirm(f"\n{offer['summary']}?", default=True):
        try:
            _run_and_show(state, offer["command"])
        except UserError as error:
            say(f"Skipped, since {error}")
    else:
        say(f"\n{offer['summary']}? Then run: claude-hooks {offer['command']}")


def _converse(state: State, command: str, options: argparse.Namespace) -> None:
    """The hooks work without it, so a failure does not stop us."""
    arguments = {"probe": options.probe, "non_interactive": not may_ask(options), "brief": True}
    sys.stdout.flush()
    try:
        with Display() as display:
            answer = rpc.call_offline(
                state, rpc.request(command, arguments, as_json=False), display
            )
        if answer["result"]:
            say(answer["result"])
    except UserError as error:
        say(f"Skipped, since {error}. To go on with it: claude-hooks {command}")


def _run_and_show(state: State, command: str, /, **arguments: Any) -> None:
    with Display() as display:
        say(rpc.call(state, rpc.request(command, arguments, as_json=False), display)["result"])


def _enable(state: State, feature: str) -> None:
    rpc.call_offline(
        state, rpc.request("config set", {"key": f"{feature}.enabled", "value": "true"})
    )


def _prepare(state: State, command: str, /, **arguments: Any) -> None:
    """A feature works without its preparation, if less well, so a failure does not stop us."""
    try:
        with Display() as display:
            rpc.call_offline(state, rpc.request(command, arguments), display)
    except UserError as error:
        say(f"    Skipped: {error}")
