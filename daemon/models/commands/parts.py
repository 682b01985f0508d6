"""What the models feature adds to the daemon."""

from claude_hooks.daemon.core.feature import CommandsIn, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models import ledger
from claude_hooks.daemon.models.chat import Chat
from claude_hooks.daemon.models.commands import checks
from claude_hooks.daemon.models.engines import Engines


async def _start(runtime: Runtime) -> None:
    runtime.service(Engines).apply_config()
    runtime.service(Chat).declare("chat", ())


PARTS = Parts(
    commands=CommandsIn(f"{__package__}.declared"),
    command_groups={"models": "Manage the models that the llamafile engine runs."},
    migrations=ledger.MIGRATIONS,
    start=_start,
    checks=checks.checks,
    live_checks=checks.live_checks,
)
