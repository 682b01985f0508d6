"""When the PostgreSQL canary runs, and how it last went."""

import time
from contextlib import suppress
from datetime import datetime

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.feature import Check
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.memory.backends.config import CANARY, PgvectorConfig
from claude_hooks.daemon.memory.backends.links import Links
from claude_hooks.daemon.memory.store.memories import Memories

_FIRST_LOOK_SECONDS, _LOOK_SECONDS = 300, 3600


async def schedule(runtime: Runtime, seconds: float = _FIRST_LOOK_SECONDS) -> None:
    config = runtime.config[PgvectorConfig]
    if config.enabled and config.canary_hours and config.store_mode == "auto":
        delay = min(seconds, config.canary_hours * 3600)
        await runtime.jobs.add(CANARY, None, key="", delay=delay)
    else:
        await runtime.jobs.cancel(CANARY, "")
        runtime.problems.clear(CANARY)


async def canary_job(runtime: Runtime, _: None) -> None:
    from claude_hooks.daemon.memory.sync.postgres import run_canary  # too slow for every start

    link = runtime.service(Links).by_name.get("pgvector")
    due = await _last_pass(runtime) + runtime.config[PgvectorConfig].canary_hours * 3600
    if link and link.is_up and time.time() >= due:  # an outage is a problem of its own
        with suppress(UserError):
            await run_canary(runtime)
    await schedule(runtime, _LOOK_SECONDS)


async def check(runtime: Runtime) -> Check:
    last = await _last_pass(runtime)
    finding = (
        f"last passed {datetime.fromtimestamp(last):%Y-%m-%d %H:%M}" if last else "not run yet"
    )
    failing = next((p for p in runtime.problems.open() if p.key == CANARY), None)
    return (
        Check(CANARY, f"{failing.message}; {finding}", failing.fix)
        if failing
        else Check(CANARY, finding)
    )


async def _last_pass(runtime: Runtime) -> float:
    return float(await runtime.service(Memories).store.setting(CANARY) or 0)
