"""The commands, and the limits in the status line. Reports are imported on use."""

import datetime
import math
from contextlib import suppress
from typing import Annotated, Literal

from msgspec import Meta

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Call, Check, Hook, Job, Parts
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.merge import Order, Reply
from claude_hooks.daemon.core.processes.worker import Worker
from claude_hooks.daemon.core.recent import Recent
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.status_line import segments
from claude_hooks.daemon.hosts import known
from claude_hooks.daemon.hosts.events import SessionStart, StatusLine, nested
from claude_hooks.daemon.usage import limits
from claude_hooks.daemon.usage.statistics.rollup import JOB, Rollups, roll_up, schedule
from claude_hooks.daemon.workspace.projects import Projects
from claude_hooks.providers.errors import ProviderError

Days = Annotated[
    int, Meta(ge=0, le=3660, title="N", description="The last N days, not the limit's week.")
]
WeeksBack = Annotated[int, Meta(ge=0, le=520, title="N", description="An earlier week.")]
ProjectKey = Annotated[str, Meta(description="A project's key; else all.")]
Day = Annotated[
    datetime.date | None, Meta(title="DATE", description="Such as 2027-01-31; else today.")
]
By = Literal["day", "week", "session", "model", "agent", "project", "host"]

_WEEKS_SHOWN = 8


async def usage(
    runtime: Runtime,
    caller: Caller,
    *,
    by: Annotated[By, Meta(description="What each row is.")] = "day",
    days: Days = 0,
    weeks_back: WeeksBack = 0,
    csv: Annotated[bool, Meta(description="Print CSV.")] = False,
) -> Report:
    """Show where this week's tokens went, and how much of the limit they took."""
    from claude_hooks.daemon.usage.statistics import formatting, reports

    if days and weeks_back:
        raise UserError("give --days or --weeks-back, not both")
    usage = await runtime.service(Rollups).usage(caller.env)
    if not days and by == "week" and not weeks_back:
        days = 7 * _WEEKS_SHOWN
    data = await runtime.service(Worker).call(reports.table, usage, by, days, weeks_back)
    return Report(data, formatting.as_csv(data) if csv else formatting.as_text(data))


async def rollup(runtime: Runtime, caller: Caller) -> Report:
    """Read new transcripts and proxy logs now, as happens every five minutes."""
    counts = dict.fromkeys(("files", "requests", "skipped", "unreadable_files"), 0)
    counts |= await runtime.service(Rollups).ingest(caller.env)
    text = f"{counted(counts['requests'], 'new request')} from {counted(counts['files'], 'file')}."
    if counts["skipped"]:
        text += f" Skipped {counted(counts['skipped'], 'unreadable line')}."
    failed = counts["unreadable_files"]
    return Report(counts, text + (f" Could not open {counted(failed, 'file')}." if failed else ""))


async def health(runtime: Runtime, caller: Caller, *, date: Day = None) -> Report:
    """Sum a day up in one line, with a mark on whatever is at twice its usual rate."""
    from claude_hooks.daemon.usage.statistics import reports

    usage = await runtime.service(Rollups).usage(caller.env)
    data = await runtime.service(Worker).call(
        reports.health, usage, checked_day(date) or datetime.date.today()
    )
    return Report(data, data["line"])


async def overview(
    runtime: Runtime,
    caller: Caller,
    *,
    days: Days = 0,
    weeks_back: WeeksBack = 0,
    project: ProjectKey = "",
) -> Report:
    """Give the dashboard its figures."""
    from claude_hooks.daemon.usage.statistics.overview import overview_of

    usage, name = await runtime.service(Rollups).usage(), await _name_of(runtime, project)
    return Report(await runtime.service(Worker).call(overview_of, usage, days, weeks_back, name))


async def all_input(
    runtime: Runtime,
    caller: Caller,
    *,
    start: Annotated[float, Meta(description="In Unix time.")],
    end: Annotated[float, Meta(description="In Unix time.")],
    project: ProjectKey = "",
) -> Report:
    """Give the report the input tokens and requests of a period."""
    from claude_hooks.daemon.usage.statistics.input_tokens import input_in

    usage = await runtime.service(Rollups).usage(caller.env)
    name = await _name_of(runtime, project)
    return Report(await runtime.service(Worker).call(input_in, usage, start, end, name))


async def _name_of(runtime: Runtime, project: str) -> str:
    """As `usage --by project` shows it."""
    return (await runtime.service(Projects).labeller())(project).removeprefix("path:")


def checked_day(day: datetime.date | None) -> datetime.date | None:
    if day and not 2000 < day.year < 2200:
        raise UserError(f"there are no figures for the year {day.year}")
    return day


async def note_folder(runtime: Runtime, call: Call[SessionStart]) -> None:
    """A session may have a CLAUDE_CONFIG_DIR, or the like, that the daemon has not."""
    runtime.service(Rollups).folders.add(known.named(call.host).transcripts.place(call.env))


class _Heard(Recent[str, dict[str, limits.Window]]):
    """What each session last said."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()


async def show_limits(runtime: Runtime, call: Call[StatusLine]) -> Reply:
    stored, given = limits.windows_in(limits.stored(runtime.state)), {}
    for name in limits.WINDOWS:
        used, resets = (
            nested(call.event.rate_limits, name, k) for k in ("used_percentage", "resets_at")
        )
        if isinstance(used, int | float) and math.isfinite(used):
            given[name] = limits.Window(
                used / 100, resets if isinstance(resets, int | float) else 0
            )
    # An idle session repeats what it heard long ago, which must not replace what is newer.
    heard = runtime.service(_Heard)
    last = heard.get(call.event.session_id)
    heard[call.event.session_id] = given
    newer = {
        name: one
        for name, one in given.items()
        if name not in stored
        or (last is not None and last.get(name) != one)
        or (round(one.resets), round(one.used, 4)) > (stored[name].resets, stored[name].used)
    }
    if newer:
        with suppress(OSError):
            limits.store(runtime.state, limits.as_headers(newer))
    shown = stored | given
    texts = [
        f"{short} {shown[name].used:.0%}"
        for name, (short, _) in limits.WINDOWS.items()
        if name in shown
    ]
    return segments(call, Order.PRIMER, texts)


async def _live_checks(runtime: Runtime) -> list[Check]:
    from claude_hooks.daemon.usage.statistics import reports

    roller = runtime.service(Rollups)
    if not roller.database.exists():
        return [
            Check("usage", "transcripts have not been read yet; `claude-hooks usage` reads them")
        ]
    try:
        data = await runtime.service(Worker).call(reports.table, await roller.usage(), "day", 7, 0)
    except (UserError, ProviderError) as error:
        return [Check("usage", str(error), "mend that, then run `claude-hooks usage rollup`")]
    skipped = counted(data["skipped_lines"], "unreadable line")
    return [Check("usage", f"{counted(data['total']['requests'], 'request')} in 7 days; {skipped}")]


PARTS = Parts(
    everyday={"usage": "Show where this week's tokens went."},
    hooks=[Hook(SessionStart, note_folder), Hook(StatusLine, show_limits)],
    commands=[
        Command("usage", usage),
        Command("usage rollup", rollup),
        Command("health", health),
        Command("usage overview", overview, hidden=True),
        Command("usage input", all_input, hidden=True),
    ],
    jobs=[Job(JOB, None, roll_up, long=True)],
    start=schedule,
    live_checks=_live_checks,
)
