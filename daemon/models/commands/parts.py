"""What the models feature adds to the daemon."""

from claude_hooks.daemon.core.commands import Command
from claude_hooks.daemon.core.feature import Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models import ledger
from claude_hooks.daemon.models.chat import Chat
from claude_hooks.daemon.models.commands import chat, checks, engine
from claude_hooks.daemon.models.engines import Engines


async def _start(runtime: Runtime) -> None:
    runtime.service(Engines).apply_config()
    runtime.service(Chat).declare("chat", ())


PARTS = Parts(
    commands=[
        Command("chat", chat.chat),
        Command("cost", chat.cost),
        Command("models add", engine.add, offline=True),
        Command("models list", engine.list_models, offline=True),
        Command("models remove", engine.remove, offline=True),
        Command("models start", engine.start),
        Command("models stop", engine.stop),
        Command("models pull", engine.pull, offline=True),
        Command("models running", engine.running, hidden=True),
    ],
    command_groups={"models": "Manage the models that the llamafile engine runs."},
    migrations=ledger.MIGRATIONS,
    start=_start,
    checks=checks.checks,
    live_checks=checks.live_checks,
)
