"""The predecessor's dashboard routes, which ours serves as `GET /api/NAME.json`."""

import datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.admin.predecessor import route_figures
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.processes.worker import Worker
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.usage.statistics.parts import Days, checked_day
from claude_hooks.daemon.usage.statistics.rollup import Rollups

_ROUTES = ("summary", "daily", "agents", "models", "betas", "sp_effort", "ratelimit")


class _Query(msgspec.Struct):
    days: Days = 14
    date: datetime.date | None = None


async def route(
    runtime: Runtime,
    caller: Caller,
    name: Annotated[str, Meta(description="The route.")],
    query: Annotated[dict[str, str], Meta(description="The URL's parameters.")],
) -> Report:
    """Answer one of the predecessor's routes, or with null if it had none of that name."""
    if name not in _ROUTES:
        return Report(None)
    try:
        asked = msgspec.convert(query, _Query, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"the query is not valid: {error}") from None
    day, usage = checked_day(asked.date), await runtime.service(Rollups).usage()
    return Report(
        await runtime.service(Worker).call(route_figures.answer, usage, name, asked.days, day)
    )


COMMANDS = [Command("predecessor route", route)]
