"""`claude-hooks dashboard`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.admin.dashboard import DashboardConfig
from claude_hooks.daemon.admin.dashboard.access import Access
from claude_hooks.daemon.admin.dashboard.demand import Demand
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Check, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.ports import Port, local_url

if TYPE_CHECKING:
    from aiohttp import web

_PROBLEM = "dashboard.port"
_FIX = "set dashboard.listen_port to a free port"


class Dashboard(Port):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self._runtime = runtime

    async def listen(self) -> str:
        config = self._runtime.config[DashboardConfig]
        host, port = config.listen_host, config.listen_port
        await self.open(host, port, partial(_application, self._runtime, host))
        self._runtime.service(Access).token()
        return local_url(host, port)


def _application(runtime: Runtime, host: str) -> "web.Application":
    from claude_hooks.daemon.admin.dashboard.server import application

    return application(runtime, host)


async def dashboard(
    runtime: Runtime,
    caller: Caller,
    *,
    stop: Annotated[bool, Meta(description="Close its port.")] = False,
    no_open: Annotated[bool, Meta(description="Only print the link.")] = False,
) -> Report:
    """Open the dashboard in a browser."""
    if stop:
        runtime.service(Demand).end()
        runtime.problems.clear(_PROBLEM)
        await runtime.service(Dashboard).close()
        return Report({"url": None}, "The dashboard is closed.")
    try:
        address = await runtime.service(Dashboard).listen()
    except UserError as error:
        raise UserError(f"{error}; {_FIX}") from None
    runtime.problems.clear(_PROBLEM)
    runtime.service(Demand).begin()
    access = runtime.service(Access)
    url = f"{address}/#code={access.new_code()}"
    if not no_open:
        await caller.send({"open": url})
    text = f"{url}\nThe link signs one browser in, within ten minutes."
    return Report({"url": url, "address": address, "token_file": str(access.file)}, text)


async def _start(runtime: Runtime) -> None:
    runtime.problems.clear(_PROBLEM)
    if runtime.config[DashboardConfig].always_on or runtime.service(Dashboard).address:
        await _listen_unasked(runtime)
    elif runtime.service(Demand).stands():
        runtime.spawn(_reopen(runtime))


async def _reopen(runtime: Runtime) -> None:
    await runtime.after_start()
    if runtime.service(Demand).stands():
        await _listen_unasked(runtime)
        if not runtime.service(Demand).stands():  # `--stop` came while it was opening
            await runtime.service(Dashboard).close()


async def _listen_unasked(runtime: Runtime) -> None:
    try:
        await runtime.service(Dashboard).listen()
    except UserError as error:
        runtime.problems.report(_PROBLEM, f"The dashboard is closed: {error}", _FIX)


async def _stop(runtime: Runtime) -> None:
    await runtime.service(Dashboard).close()


async def _live_checks(runtime: Runtime) -> list[Check]:
    address = runtime.service(Dashboard).address
    return [Check("dashboard", local_url(*address))] if address else []


PARTS = Parts(
    everyday={"dashboard": "Open memory, usage and health in a browser."},
    commands=[Command("dashboard", dashboard)],
    start=_start,
    stop=_stop,
    live_checks=_live_checks,
)
