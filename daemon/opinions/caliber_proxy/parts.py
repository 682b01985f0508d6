"""What the grounding proxy adds to the daemon."""

import shlex
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Check, Parts
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.ports import Port, local_url
from claude_hooks.daemon.models.chat import Chat
from claude_hooks.daemon.models.config import ChatConfig
from claude_hooks.daemon.opinions.agent.command_options import Cwd, root_of
from claude_hooks.daemon.opinions.caliber_proxy import GroundingConfig, keys

if TYPE_CHECKING:
    from aiohttp import web

_PROBLEM, _FIX = "caliber_proxy.port", "set caliber_proxy.listen_port to a free port"


class _Port(Port):
    cancels = True

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()


async def start(runtime: Runtime, caller: Caller, *, cwd: Cwd = None) -> Report:
    """Print the address and key with which an OpenAI client asks about this project.

    Any CALIBER_GROUNDING_ variables are saved as settings first.
    """
    saved = await FeatureSet.of(runtime).run("predecessor grounding", caller)
    return await variables(runtime, caller, cwd=cwd or saved.data["cwd"])


async def variables(runtime: Runtime, caller: Caller, *, cwd: Cwd = None) -> Report:
    """Print those variables, and change nothing."""
    url, config = await _listen(runtime), runtime.config[GroundingConfig]
    found = {
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": keys.key_for(runtime, root_of(caller, cwd)),
    }
    if model := config.model or runtime.config[ChatConfig].model:
        found |= dict.fromkeys(("CALIBER_MODEL", "CALIBER_FAST_MODEL"), model)
    else:
        await caller.note(
            "There is no default model; set caliber_proxy.model, or name one each time."
        )
    return Report(found, "\n".join(f"export {k}={shlex.quote(v)}" for k, v in found.items()))


def _application(runtime: Runtime, host: str) -> "web.Application":
    from claude_hooks.daemon.opinions.caliber_proxy.server import application

    return application(runtime, host)


async def _listen(runtime: Runtime) -> str:
    config = runtime.config[GroundingConfig]
    host, port = config.listen_host, config.listen_port
    try:
        await runtime.service(_Port).open(host, port, partial(_application, runtime, host))
    except UserError as error:
        runtime.problems.report(_PROBLEM, f"The grounding proxy is closed: {error}", _FIX)
        raise UserError(f"{error}; {_FIX}") from None
    runtime.problems.clear(_PROBLEM)
    return local_url(host, port)


async def _start(runtime: Runtime) -> None:
    model = runtime.config[GroundingConfig].model
    runtime.service(Chat).declare("caliber_proxy", [model] if model else [])
    runtime.spawn(_listen_soon(runtime))


async def _listen_soon(runtime: Runtime) -> None:
    await runtime.after_start()
    await _try_to_listen(runtime)


async def _try_to_listen(runtime: Runtime) -> None:
    if runtime.config[GroundingConfig].enabled and not runtime.stopping.is_set():
        with suppress(UserError):  # it is a problem by now
            await _listen(runtime)


async def _stop(runtime: Runtime) -> None:
    runtime.service(Chat).declare("caliber_proxy", [])
    await runtime.service(_Port).close()


async def _live_checks(runtime: Runtime) -> list[Check]:
    await _try_to_listen(runtime)
    if address := runtime.service(_Port).address:
        return [Check("caliber_proxy", local_url(*address))]
    return [Check("caliber_proxy", "its port is closed", _FIX)]


PARTS = Parts(
    commands=[Command("grounding", start), Command("grounding-variables", variables, hidden=True)],
    start=_start,
    stop=_stop,
    live_checks=_live_checks,
)
