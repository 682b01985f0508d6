"""What the consultants add to the daemon."""

from collections.abc import Awaitable, Callable

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Command, Report
from claude_hooks.daemon.core.feature import Check, Job, Parts
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.chat import Chat
from claude_hooks.daemon.opinions.consultants import (
    ConsultantsConfig,
    commands,
    config_commands,
    notes,
    scopes,
    stores,
)
from claude_hooks.daemon.opinions.consultants.engine import Consultations


def _declare(runtime: Runtime) -> None:
    config = runtime.config[ConsultantsConfig]
    roles = [role for role in scopes.ROLES if config.enabled and scopes.is_on(config, role)]
    models = [model for role in roles for model in scopes.models_of(runtime, config, role)]
    runtime.service(Chat).declare("consultants", models)


async def _start(runtime: Runtime) -> None:
    _declare(runtime)
    await runtime.service(Consultations).start()


async def _stop(runtime: Runtime) -> None:
    _declare(runtime)
    await runtime.service(Consultations).stop()


async def _live_checks(runtime: Runtime) -> list[Check]:
    try:
        cast = scopes.cast(runtime, runtime.config[ConsultantsConfig])
    except UserError as error:
        return [Check("consultants", error.cause, error.fix)]
    models = counted(len({model for models in cast.values() for model in models}), "model")
    return [Check("consultants", f"{models}; {len(runtime.service(Consultations).runs)} at work")]


_VERBS: dict[str, Callable[..., Awaitable[Report]]] = {
    "consult": commands.consult,
    "status": commands.status,
    "result": commands.result,
    "follow-up": commands.follow_up,
    "panel": commands.panel,
    "control": commands.control,
    "list": commands.list_all,
    "list-open": commands.list_open,
    "show": commands.show,
    "close": commands.close,
    "reopen": commands.reopen,
    "config show": config_commands.show,
    "config set-role": config_commands.set_role,
    "config set-effort": config_commands.set_effort,
    "config set-service-mode": config_commands.set_service_mode,
    "config set-override-user-global": config_commands.set_override_user_global,
    "config list-models": config_commands.list_models,
}

PARTS = Parts(
    commands=[Command(f"consultants {verb}", function) for verb, function in _VERBS.items()],
    command_groups={
        "consultants": "Put a question to a council of models.",
        "consultants config": "Show or change the council's settings.",
    },
    jobs=[Job(notes.EXPIRY_JOB, None, notes.expire, long=True)],
    stores=stores.STORES,
    start=_start,
    stop=_stop,
    live_checks=_live_checks,
)
