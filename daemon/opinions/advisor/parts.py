"""What the advisor adds to the daemon."""

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Command
from claude_hooks.daemon.core.feature import Check, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models.chat import Chat
from claude_hooks.daemon.opinions.advisor import AdvisorConfig, conversations, settings
from claude_hooks.providers.errors import ProviderError


async def _declare(runtime: Runtime) -> None:
    config = runtime.config[AdvisorConfig]
    runtime.service(Chat).declare(
        "advisor", [config.model] if config.model and config.enabled else []
    )


async def _live_checks(runtime: Runtime) -> list[Check]:
    try:
        return [Check("advisor", f"asks {settings.model_of(runtime)}")]
    except UserError as error:
        return [Check("advisor", error.cause, error.fix)]
    except ProviderError as error:
        return [Check("advisor", str(error), settings.SET_MODEL)]


_COMMANDS = (
    *(conversations.reset, conversations.cleanup, settings.get_model, settings.set_model),
    *(settings.get_effort, settings.set_effort, settings.get_tools, settings.set_tools),
)

PARTS = Parts(
    commands=[
        Command("advisor turn", conversations.turn, interruptible=True),
        *(Command(f"advisor {one.__name__.replace('_', '-')}", one) for one in _COMMANDS),
    ],
    command_groups={"advisor": "Talk a question over with another model."},
    stores=[conversations.STORE],
    start=_declare,
    stop=_declare,
    live_checks=_live_checks,
)
