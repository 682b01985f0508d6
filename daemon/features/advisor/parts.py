"""What the advisor adds to the daemon."""

from ....client.errors import UserError
from ....providers.errors import ProviderError
from ...core.commands import Command
from ...core.feature import Check, Parts
from ...core.runtime import Runtime
from ...services.models.chat import Chat
from . import AdvisorConfig, choosing, talking


async def _declare(runtime: Runtime) -> None:
    config = runtime.config[AdvisorConfig]
    runtime.service(Chat).declare("advisor", [config.model] * bool(config.model and config.enabled))


async def _live_checks(runtime: Runtime) -> list[Check]:
    try:
        return [Check("advisor", f"asks {choosing.model_of(runtime)}")]
    except (UserError, ProviderError) as error:
        return [
            Check("advisor", str(error).partition(";")[0], "run `claude-advisor set-model NAME`")
        ]


_COMMANDS = (
    *(talking.turn, talking.reset, talking.cleanup, choosing.get_model, choosing.set_model),
    *(choosing.get_effort, choosing.set_effort, choosing.get_tools, choosing.set_tools),
)

PARTS = Parts(
    commands=[Command(f"advisor {one.__name__.replace('_', '-')}", one) for one in _COMMANDS],
    command_groups={"advisor": "Talk a question over with another model."},
    stores=[talking.STORE],
    start=_declare,
    stop=_declare,
    live_checks=_live_checks,
)
