"""What looking after the proxy adds to the daemon."""

import asyncio
from collections.abc import Iterator

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Command
from claude_hooks.daemon.core.feature import Call, Check, Hook, Parts, Preparation
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation.packages import product_version
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event, SessionStart, UserPromptSubmit
from claude_hooks.daemon.usage.config import ProxyConfig
from claude_hooks.daemon.usage.proxy_control import commands, process, wiring

_DOWN, _FAULTY = "proxy.down", "proxy.faults"
_SETUP = "run `claude-hooks proxy setup`, or `claude-hooks disable proxy`"
_START_SECONDS = 0.85  # Claude Code tries again for longer than the rest takes


class ProxyWatchdog:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._looking: asyncio.Task[None] | None = None

    def look(self) -> asyncio.Task[None]:
        if not self._looking or self._looking.done():
            self._looking = self._runtime.spawn(self._look())
        return self._looking

    async def _look(self) -> None:
        problems = self._runtime.problems
        try:
            faults = await asyncio.to_thread(self._mend)
        except (UserError, OSError) as error:
            return problems.report_outage(_DOWN, f"Requests to the API will fail: {error}", _SETUP)
        problems.clear(_DOWN)
        if not faults:
            return problems.clear(_FAULTY)
        return problems.report(_FAULTY, f"The proxy says: {'; '.join(faults)}", "mend the cause")

    def _mend(self) -> list[str]:
        runtime, config = self._runtime, self._runtime.config[ProxyConfig]
        if not (setting := wiring.base_url_setting(runtime)).is_applied:
            return []
        answer = process.health(url := process.base_url(config), 5)
        if config.remote_url and not answer:
            raise UserError(f"the proxy at {wiring.shown(url)} does not answer")
        if not config.remote_url and not answer:
            answer = process.start(runtime)
        if answer and not config.remote_url and process.is_outdated(answer, product_version()):
            answer = process.restart(runtime)
        if answer and setting.is_intact and setting.present() != url:
            setting.apply(url)
            return ["its address has changed, so restart any session that is running"]
        return list(answer["faults"]) if answer else []


async def keep_running(runtime: Runtime, call: Call[Event]) -> None:
    """Waits only if it is down, which a lock shows at no cost."""
    is_down = not runtime.config[ProxyConfig].remote_url and not process.is_running(runtime)
    if is_down:
        await asyncio.wait([runtime.service(ProxyWatchdog).look()], timeout=_START_SECONDS)
    elif isinstance(call.event, SessionStart):
        runtime.spawn(_look_later(runtime))


async def _look_later(runtime: Runtime) -> None:
    await runtime.jobs.give_way()
    runtime.service(ProxyWatchdog).look()


async def _stop(runtime: Runtime) -> None:
    """For when it is turned off by editing the config."""
    if not runtime.config[ProxyConfig].enabled:
        await asyncio.to_thread(wiring.unwire, runtime)


def _checks(host: Host) -> Iterator[Check]:
    url = process.base_url(host.config[ProxyConfig])
    try:
        if wiring.lacks_decoders(host):
            yield Check("proxy", "the packages that decode replies are missing", _SETUP)
        elif wiring.is_needed(host):
            yield Check("proxy", f"{wiring.VARIABLE} or its service is out of step", _SETUP)
        elif not (answer := process.health(url)):
            yield Check("proxy", f"it does not answer at {wiring.shown(url)}", _SETUP)
        elif answer["faults"]:
            yield Check("proxy", "; ".join(answer["faults"]), "mend the cause")
        else:
            yield Check("proxy", f"{wiring.shown(url)}, version {answer['version']}")
    except UserError as error:
        yield Check("proxy", str(error), "correct it")


PARTS = Parts(
    hooks=[
        Hook(SessionStart, keep_running, unconditional=True),
        Hook(UserPromptSubmit, keep_running, unconditional=True),
    ],
    commands=[
        Command(f"proxy {one.__name__}", one, offline=True)
        for one in (
            commands.status,
            commands.setup,
            commands.restart,
            commands.share,
            commands.connect,
        )
    ],
    command_groups={"proxy": "Look after the API proxy."},
    stop=_stop,
    wire=wiring.wire,
    unwire=wiring.unwire,
    checks=_checks,
    preparations=[Preparation("proxy setup", wiring.is_needed, after_service=True)],
)
