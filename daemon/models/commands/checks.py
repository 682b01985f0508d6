"""The models' lines in `doctor`. No model is called, since that could cost money."""

import asyncio
from collections.abc import Iterator
from datetime import datetime

from claude_hooks.daemon.core.breaker import cause_of
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.models import files, ledger
from claude_hooks.daemon.models.addresses import Address, claude_program
from claude_hooks.daemon.models.chat import Chat, problem_key
from claude_hooks.daemon.models.config import OllamaConfig
from claude_hooks.daemon.models.engines import Engines
from claude_hooks.daemon.models.servers import Servers
from claude_hooks.providers import llamafile
from claude_hooks.providers.errors import ProviderError, RefusedError

_SECONDS = 5


def checks(host: Host) -> Iterator[Check]:
    for label in files.labels_in_use(host):
        launch = files.launch_of(host, label)
        if fault := llamafile.fault_in(launch):
            yield Check(f"llamafile.{label}", fault, f"run `claude-hooks models pull {label}`")
        else:
            yield Check(f"llamafile.{label}", f"{launch.gguf} on {launch.binary}")


async def live_checks(runtime: Runtime) -> list[Check]:
    found = [
        Check(f"engine.{label}", one.last_fault, f"try `claude-hooks models start {label}`")
        for label, one in runtime.service(Engines).by_label.items()
        if one.crashes and not one.is_live
    ]
    return found + [await _chat_model(runtime, name) for name in runtime.service(Chat).in_use()]


async def _chat_model(runtime: Runtime, name: str) -> Check:
    try:
        address = Address.of(name)
        async with asyncio.timeout(_SECONDS):
            await _look_for(runtime, address)
    except (ProviderError, TimeoutError) as error:
        return Check(f"chat.{name}", cause_of(error, _SECONDS), "mend that, or name another model")
    key, last = problem_key(address), await ledger.last_success(runtime.database, str(address))
    finding = f"last good answer {datetime.fromtimestamp(last):%Y-%m-%d %H:%M}" if last else ""
    finding = finding or "no good answer yet"
    for problem in runtime.problems.open():
        if problem.key == key:
            return Check(key, f"{problem.message}; {finding}", problem.fix)
    return Check(key, finding)


async def _look_for(runtime: Runtime, address: Address) -> None:
    servers = runtime.service(Servers)
    if address.scheme == "ollama":
        if await servers.ollama(runtime.config[OllamaConfig].url).show(address.model) is None:
            raise RefusedError(f"Ollama lacks it until you run `ollama pull {address.model}`")
    elif address.scheme == "openai":
        await servers.openai().json("GET", "/models", None, object)
    elif address.scheme == "anthropic":
        servers.anthropic()
    elif address.scheme == "claude":
        claude_program(runtime)
    else:
        files.model_file(runtime, address.model)
