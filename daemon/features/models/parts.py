"""What the models feature adds to the daemon."""

from ...core.commands import Command
from ...core.feature import Parts
from ...core.runtime import Runtime
from ...services.models import ledger
from ...services.models.chat import Chat
from ...services.models.engines import Engines
from . import checks, local, talking


async def _start(runtime: Runtime) -> None:
    runtime.service(Engines).apply_config()
    runtime.service(Chat).declare("chat", ())


PARTS = Parts(
    commands=[
        Command("chat", talking.chat),
        Command("cost", talking.cost),
        Command("models add", local.add, offline=True),
        Command("models list", local.list_models, offline=True),
        Command("models remove", local.remove, offline=True),
        Command("models start", local.start),
        Command("models stop", local.stop),
        Command("models pull", local.pull, offline=True),
        Command("models running", local.running, hidden=True),
    ],
    command_groups={"models": "Manage the models that the llamafile engine runs."},
    migrations=ledger.MIGRATIONS,
    start=_start,
    checks=checks.checks,
    live_checks=checks.live_checks,
)
