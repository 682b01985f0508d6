"""What episodic search adds to the daemon."""

from typing import TYPE_CHECKING

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Command
from claude_hooks.daemon.core.feature import Check, Job, Listener, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.ports import Port
from claude_hooks.daemon.sessions.episodic import (
    EpisodicConfig,
    archive,
    commands,
    intake,
    remote,
    store,
)
from claude_hooks.daemon.sessions.episodic.commands import SERVER_PROBLEM
from claude_hooks.daemon.turns.signals import SessionSettled, TurnSettled
from claude_hooks.providers.errors import ProviderError

if TYPE_CHECKING:
    from aiohttp import web


class _Port(Port):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self._runtime = runtime

    async def bind(self, address: tuple[str, int] | None) -> None:
        def application() -> "web.Application":
            from claude_hooks.daemon.sessions.episodic import server

            return server.application(self._runtime, host)

        host, port = address or ("", 0)
        try:
            await (self.open(host, port, application) if address else self.close())
        except UserError as error:
            message = f"The episodic server is closed: {error}"
            fix = "set episodic.server_host or episodic.server_port"
            return self._runtime.problems.report(SERVER_PROBLEM, message, fix)
        return self._runtime.problems.clear(SERVER_PROBLEM)


async def _start(runtime: Runtime) -> None:
    config = runtime.config[EpisodicConfig]
    await runtime.service(_Port).bind(
        (config.server_host, config.server_port) if config.mode == "server" else None
    )
    if archive.path_of(runtime).exists():
        await runtime.jobs.add(archive.EMBED_JOB, None, key="")  # the embedder may be another
    else:
        await runtime.jobs.add(intake.SYNC_JOB, None, key="")


async def _stop(runtime: Runtime) -> None:
    await runtime.service(_Port).bind(None)


async def _live_checks(runtime: Runtime) -> list[Check]:
    stats, mode = (
        await runtime.service(archive.EpisodicArchive).stats(),
        runtime.config[EpisodicConfig].mode,
    )
    checks = [Check("episodic", ", ".join(f"{name}: {count:,}" for name, count in stats.items()))]
    if mode == "server" and not remote.token_of(runtime):
        checks.append(
            Check("episodic.token", "the server has none", "run `claude-hooks episodic serve`")
        )
    if mode == "client":
        try:
            await remote.check(runtime)
            checks.append(Check("episodic.client", "the server answers"))
        except ProviderError as error:
            checks.append(
                Check("episodic.client", str(error), "see episodic.server_url and the token")
            )
    return checks


PARTS = Parts(
    commands=[
        Command("episodic", commands.search, reads=True),
        Command("episodic show", commands.show),
        Command("episodic sync", commands.sync),
        Command("episodic serve", commands.serve),
        Command("episodic token", commands.token),
        Command("episodic connect", commands.connect),
    ],
    jobs=[
        Job(archive.EMBED_JOB, None, archive.embed, long=True),
        Job(intake.SYNC_JOB, None, intake.sync_job, long=True),
        Job(remote.PUSH_JOB, str, remote.push, long=True),
    ],
    listeners=[
        Listener(TurnSettled, intake.after_turn),
        Listener(SessionSettled, intake.after_session),
    ],
    stores=[store.Exchanges()],
    start=_start,
    stop=_stop,
    live_checks=_live_checks,
)
