"""All the input of a period, against which the report sets what we have added. In the worker."""

from claude_hooks.daemon.hosts.requests import MAIN
from claude_hooks.daemon.usage.statistics.figures import Figures, total
from claude_hooks.daemon.usage.statistics.ledger import QUARTER
from claude_hooks.daemon.usage.statistics.reports import UsageData, keys_for


def input_in(usage: UsageData, start: float, end: float, project: str) -> Figures:
    """`project` is a name as `usage --by project` shows it, or empty for all."""
    rows = usage.rows(start - start % QUARTER, end)
    project_of = keys_for(usage, rows)["project"]
    rows = [row for row in rows if project in ("", project_of(row))]
    counts = total(rows)
    return {
        "all": counts["input"] + counts["cache_write"] + counts["cache_read"],
        "new": counts["input"] + counts["cache_write"],
        "requests": [
            {
                "session": row.session,
                "is_main": row.agent == MAIN,
                "from": row.quarter,
                "until": row.quarter + QUARTER,
                "count": row.counts["requests"],
            }
            for row in rows
        ],
    }
