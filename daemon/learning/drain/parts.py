"""What the drain adds to the daemon."""

from datetime import datetime

from claude_hooks.daemon.core.commands import Command
from claude_hooks.daemon.core.feature import Check, Job, Listener, Parts
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.learning.drain import DrainConfig, job, review
from claude_hooks.daemon.models.chat import NO_MODEL, SET_MODEL, Chat
from claude_hooks.daemon.models.config import ChatConfig
from claude_hooks.daemon.turns.signals import SessionSettled, TurnSettled

_PROBLEM = "drain.model"


async def _start(runtime: Runtime) -> None:
    model = runtime.config[DrainConfig].model
    runtime.service(Chat).declare("drain", [model] if model else [])
    if model or runtime.config[ChatConfig].model:
        runtime.problems.clear(_PROBLEM)
    else:
        runtime.problems.report(_PROBLEM, f"The drain is on, but {NO_MODEL}", SET_MODEL)


async def _stop(runtime: Runtime) -> None:
    if not runtime.config[DrainConfig].enabled:
        runtime.service(Chat).declare("drain", [])
        runtime.problems.clear(f"jobs.{job.DRAIN_JOB}")


async def _live_checks(runtime: Runtime) -> list[Check]:
    ((last,),) = await runtime.database.query("SELECT max(until) FROM drained")
    done = (
        f"has distilled turns up to {datetime.fromtimestamp(last):%Y-%m-%d %H:%M}"
        if last
        else "has distilled nothing yet"
    )
    return [
        Check("drain", f"{done}; {len(await review.waiting(runtime))} learnings wait for review")
    ]


PARTS = Parts(
    commands=[
        Command("review", review.review, reads=True),
        Command("review accept", review.accept),
        Command("review reject", review.reject),
    ],
    jobs=[Job(job.DRAIN_JOB, str, job.drain, long=True)],
    listeners=[
        Listener(TurnSettled, job.after_turn),
        Listener(SessionSettled, job.after_session),
    ],
    stores=[review.STORE],
    migrations=job.MIGRATIONS,
    start=_start,
    stop=_stop,
    live_checks=_live_checks,
)
