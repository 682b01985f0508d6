"""`claude-hooks guard explain`."""

import asyncio
import time
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import asdict, replace

from claude_hooks.client.common import optout
from claude_hooks.daemon.core.commands import Caller, Command, Report
from claude_hooks.daemon.core.feature import Parts
from claude_hooks.daemon.core.feature_set import FeatureSet
from claude_hooks.daemon.core.framing import aligned
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.dispatch import call_for
from claude_hooks.daemon.core.serving.markers import Markers
from claude_hooks.daemon.guards import decision_log, verdicts
from claude_hooks.daemon.guards.decision_log import DecisionLog
from claude_hooks.daemon.hosts.agent import Heard
from claude_hooks.daemon.hosts.events import PreToolUse

_STRICTEST_FIRST = ("deny", "ask", "warn")


async def explain(
    runtime: Runtime,
    caller: Caller,
    command: Annotated[str, Meta(description="In quotes, as one argument.")],
    *,
    powershell: Annotated[bool, Meta(description="Read it as PowerShell.")] = False,
    background: Annotated[bool, Meta(description="As if it ran in the background.")] = False,
) -> Report:
    """Show what the guards would say to a command here, without running it."""
    tool_input = {"command": command, "run_in_background": background}
    event = PreToolUse(tool_name="PowerShell" if powershell else "Bash", tool_input=tool_input)
    call = call_for(event, Heard(start_folder=caller.cwd), time.time(), caller.env)
    call = replace(call, deadline=time.monotonic() + event.deadlines.daemon)
    here = optout.allows(runtime.service(Markers).kept(call), verdicts.PART)
    here = here and not optout.is_disabled(caller.env)
    features = FeatureSet.of(runtime)
    running = {feature.name for feature, _ in features.active()}
    rows: list[dict[str, Any]] = []
    for feature in (one for one in features.declared if one.part == verdicts.PART):
        for finding in await verdicts.findings_of(
            runtime, await asyncio.to_thread(feature.load), call
        ):
            rows.append(asdict(finding) | {"on": here and feature.name in running})
    rows = list({str(row): row for row in rows}.values())
    rows.sort(key=lambda row: (not row["on"], _STRICTEST_FIRST.index(row["verdict"])))
    first: dict[str, Any] = rows[0] if rows and rows[0]["on"] else {"verdict": "pass", "rule": None}
    lines = [first["verdict"] + ("" if here else ": the guards are opted out here")]
    for row in rows:
        verdict = row["verdict"] if row["on"] else f"off, but would {row['verdict']}"
        lines.append(f"  {row['guard']}, rule {row['rule']} ({verdict}): {row['reason']}")
    data = {"verdict": first["verdict"], "rule": first["rule"], "findings": rows}
    return Report(data, "\n".join(lines))


async def show_log(
    runtime: Runtime,
    caller: Caller,
    *,
    n: Annotated[int, Meta(ge=1, le=10_000, description="How many to show.")] = 20,
) -> Report:
    """Show the guards' latest decisions."""
    rows = await asyncio.to_thread(runtime.service(DecisionLog).latest, n)
    names = ("timestamp", "decision", "guard", "pattern", "command")
    table = aligned([[row.get(name, "") for name in names] for row in rows], len(names))
    return Report(rows, table or "The guards have stopped nothing yet.")


async def _start(runtime: Runtime) -> None:
    runtime.spawn(asyncio.to_thread(runtime.service(DecisionLog).prune))


PARTS = Parts(
    commands=[Command("guard explain", explain), Command("guard log", show_log)],
    command_groups={"guard": "See what the guards make of a command."},
    stores=[decision_log.STORE],
    start=_start,
)
