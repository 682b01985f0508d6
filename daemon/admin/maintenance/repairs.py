"""`doctor --fix`: the fixes that lose nothing and overrule no choice of the user's."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from claude_hooks.client import control, launch, rpc, service, transport
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.paths import State
from claude_hooks.client.setup import service_plan, wiring
from claude_hooks.client.setup.plan import SetupStep
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation.registration import registrations, tool_commands


def private_paths(state: State) -> list[Path]:
    return [state.root, state.run, Path(transport.key_file(str(state))), state.secrets]


def _permissions(host: Host) -> list[SetupStep]:
    modes = {path: path.stat().st_mode for path in private_paths(host.state) if path.exists()}
    return [
        SetupStep(f"Make {path} private", partial(path.chmod, mode & 0o700))
        for path, mode in modes.items()
        if mode & 0o077
    ]


def _service(host: Host) -> list[SetupStep]:
    manager = service.of(host.state)
    return service_plan.plan(host.state, manager, False) if manager else []


def _daemon(host: Host) -> list[SetupStep]:
    restart = SetupStep("Restart the daemon", partial(control.restart, host.state))
    return [] if launch.is_stopped(host.state) else [restart]


def _queue(host: Host) -> list[SetupStep]:
    return [
        SetupStep("Try failed jobs again", partial(rpc.call_if_running, host.state, "jobs retry"))
    ]


_PLANS: dict[str, Callable[[Host], list[SetupStep]]] = {
    "permissions": _permissions,
    "hooks": lambda host: wiring.plan(host.state, registrations(host)),
    "mcp": lambda host: wiring.plan_mcp(host.state, wanted=bool(tool_commands(host))),
    "service": _service,
    "daemon": _daemon,
    "queue": _queue,
}


async def apply(host: Host, caller: Caller, failed: Sequence[Check]) -> bool:
    """Whether anything was done."""
    done, names = False, {check.name for check in failed}
    for name in filter(names.__contains__, _PLANS):
        try:
            for step in _PLANS[name](host):
                await caller.note(f"Fixing: {step.description}")
                step.apply()
                done = True
        except UserError as error:
            await caller.note(f"Could not fix {name}: {error}")
    features = FeatureSet.of(host)
    preparations = (one for _, parts in features.active() for one in parts.preparations)
    for preparation in (one for one in preparations if one.needed(host)):
        await caller.note(f"Fixing: claude-hooks {preparation.command}")
        try:
            await features.run(preparation.command, caller)
            done = True
        except UserError as error:
            await caller.note(f"Could not fix that: {error}")
    return done
