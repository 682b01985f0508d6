"""Status, problems and the job queue."""

import os
from typing import Annotated

import msgspec
from msgspec import Meta

from claude_hooks.client import control, rpc, spool
from claude_hooks.client.common.errors import UserError
from claude_hooks.client.setup import environment, wiring
from claude_hooks.daemon.core.commands import Caller, Report
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.framing import aligned
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.installation.packages import product_version
from claude_hooks.daemon.core.problems import Problem, Problems
from claude_hooks.daemon.core.runtime import Runtime

_SHARES = (("median_ms", 0.5), ("p95_ms", 0.95), ("max_ms", 1))


async def ping(runtime: Runtime, caller: Caller) -> Report:
    """Answer with the daemon's vital signs."""
    # Counted before the jobs, since a spooled event leaves the spool by becoming a job.
    spooled = len(spool.waiting(runtime.state))
    return Report(
        {
            "pid": os.getpid(),
            "version": product_version(),
            "environment": str(environment.this_one()),
            "spooled": spooled,
            "jobs_due": len(runtime.trailing) + await runtime.jobs.due(),
        }
    )


async def shutdown(runtime: Runtime, caller: Caller) -> Report:
    """Stop, for where there are no signals."""
    runtime.stopping.set()
    return Report(True)


def _recorded(host: Host) -> list[Problem]:
    """The daemon's own where it answers, since on a full disk their file falls behind."""
    if isinstance(host, Runtime):
        return host.problems.all()
    on_file = Problems(host.state.problems).all()
    return on_file + msgspec.convert(
        rpc.call_if_running(host.state, "problems", 1) or [], list[Problem]
    )


def open_problems(host: Host) -> list[Problem]:
    """With the config judged afresh, since the daemon may be down."""
    recorded = {problem.key: problem for problem in _recorded(host)}
    error = host.config_file.error
    if error and ("config" not in recorded or recorded["config"].message not in error):
        recorded["config"] = Problem("config", error, "correct it", 0)
    elif not error:
        recorded.pop("config", None)
    return [problem for problem in recorded.values() if not problem.acknowledged]


async def status(host: Host, caller: Caller) -> Report:
    """Show the daemon, the hooks, the features and any problems."""
    daemon, problems = control.status(host.state), open_problems(host)
    known = FeatureSet.of(host)
    features = [f.name for f in known.declared if f.config and known.is_enabled(f)]
    try:
        hooks = list(wiring.registered_commands())
    except UserError as error:
        hooks, problems = [], [*problems, Problem("settings", str(error), "correct it", 0)]
    lines = [
        f"Daemon    {control.describe(daemon)}",
        f"Hooks     {', '.join(hooks) or 'none registered; run `claude-hooks install`'}",
        f"Features  {', '.join(features) or 'none'}",
        f"Jobs      {daemon['jobs_due']} due" if "jobs_due" in daemon else "",
        f"State     {host.state}",
        *([f"Problem   {problem}" for problem in problems] or ["Problems  none"]),
    ]
    data = {"daemon": daemon, "hooks": hooks, "features": features, "problems": problems}
    return Report(data | {"state": str(host.state)}, "\n".join(filter(None, lines)))


async def list_problems(host: Host, caller: Caller) -> Report:
    """List open problems, each with its fix."""
    problems = open_problems(host)
    return Report(problems, "\n".join(f"{p.key}: {p}" for p in problems) or "No problems.")


async def acknowledge(
    runtime: Runtime,
    caller: Caller,
    keys: Annotated[list[str] | None, Meta(title="KEY", description="Which; all if none.")] = None,
) -> Report:
    """Hide problems until they change."""
    problems = runtime.problems.open()
    if unknown := set(keys or ()) - {problem.key for problem in problems}:
        raise UserError(f"there is no open problem {min(unknown)}; see `claude-hooks problems`")
    chosen = [problem for problem in problems if not keys or problem.key in keys]
    runtime.problems.acknowledge(chosen)
    return Report([problem.key for problem in chosen], f"Acknowledged {len(chosen)}.")


async def list_jobs(runtime: Runtime, caller: Caller) -> Report:
    """Show background work that is waiting or has failed."""
    groups = await runtime.jobs.summary()
    lines = [
        f"{group['count']:>6} {group['kind']} {group['state']}"
        + (f": {group['error']}" if group["error"] else "")
        for group in groups
    ]
    return Report(groups, "\n".join(lines) or "No jobs are waiting.")


async def latency(runtime: Runtime, caller: Caller) -> Report:
    """Show how long each feature's hook handlers have lately taken in the daemon."""
    rows = [
        {"feature": feature, "event": event, "count": len(times)}
        | {name: round(1000 * times[int(share * (len(times) - 1))], 2) for name, share in _SHARES}
        for (feature, event), recent in sorted(runtime.latency.items())
        if (times := sorted(recent))
    ]
    table = aligned([list(rows[0]), *(row.values() for row in rows)], 2) if rows else ""
    return Report(rows, table or "No hook has run since the daemon started.")


async def retry_jobs(runtime: Runtime, caller: Caller) -> Report:
    """Run failed jobs again now."""
    count = await runtime.jobs.retry_failed()
    return Report({"retried": count}, f"Retrying {count}.")
