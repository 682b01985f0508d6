"""What the admin feature adds to the daemon."""

from collections.abc import Iterable

from claude_hooks.daemon.admin.maintenance import (
    projects,
    stores,
)
from claude_hooks.daemon.core.feature import Check, CommandsIn, Hook, Parts
from claude_hooks.daemon.core.host import Host
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.notices import announce_problems
from claude_hooks.daemon.hosts.events import SessionStart
from claude_hooks.daemon.sessions import session_notes
from claude_hooks.daemon.workspace import trust
from claude_hooks.daemon.workspace.identity import tables


def _checks(host: Host) -> Iterable[Check]:
    from claude_hooks.daemon.admin.maintenance import doctor  # which brings in the installer

    return doctor.own_checks(host)


async def _live_checks(runtime: Runtime) -> Iterable[Check]:
    from claude_hooks.daemon.admin.maintenance import doctor

    return await doctor.own_live_checks(runtime)


PARTS = Parts(
    everyday={
        "status": "Show the daemon and any problems.",
        "doctor": "Check everything, and name each fix.",
        "features": "List the features; enable and disable switch them.",
        "config": "Show or change settings.",
    },
    hooks=[
        Hook(SessionStart, announce_problems),
        Hook(SessionStart, projects.announce_doubts),
        Hook(SessionStart, projects.announce_lapsed_trust),
    ],
    commands=CommandsIn(f"{__package__}.declared"),
    command_groups={
        "config": "Show, check or change settings.",
        "secret": "Keep a value that the config refers to as ${NAME}.",
        "project": "Show which project a folder is, or merge two.",
    },
    stores=stores.STORES,
    stores_are_derived=False,
    migrations=[*tables.MIGRATIONS, *trust.MIGRATIONS, *session_notes.MIGRATIONS],
    checks=_checks,
    live_checks=_live_checks,
)
