"""What the admin feature adds to the daemon."""

from claude_hooks.daemon.admin.maintenance import (
    doctor,
    installation,
    projects,
    settings,
    status,
    stores,
)
from claude_hooks.daemon.core.commands import Command
from claude_hooks.daemon.core.feature import Hook, Parts
from claude_hooks.daemon.core.serving.notices import announce_problems
from claude_hooks.daemon.hosts.claude.events import SessionStart
from claude_hooks.daemon.sessions import session_notes
from claude_hooks.daemon.workspace import trust
from claude_hooks.daemon.workspace.identity import tables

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
    commands=[
        Command("status", status.status, offline=True),
        Command("doctor", doctor.doctor, offline=True),
        Command("problems", status.list_problems, offline=True),
        Command("problems ack", status.acknowledge),
        Command("jobs", status.list_jobs),
        Command("jobs retry", status.retry_jobs),
        Command("latency", status.latency),
        Command("features", settings.features, offline=True),
        Command("enable", settings.enable, offline=True),
        Command("disable", settings.disable, offline=True),
        Command("config show", settings.show, offline=True),
        Command("config check", settings.check, offline=True),
        Command("config get", settings.get, offline=True),
        Command("config set", settings.set_value, offline=True),
        Command("secret set", settings.set_secret, offline=True),
        Command("project show", projects.show),
        Command("project list", projects.list_all),
        Command("project merge", projects.merge),
        Command("project keep-apart", projects.keep_apart),
        Command("trust", projects.set_trust),
        Command("shutdown", status.shutdown, hidden=True),
        Command("ping", status.ping, hidden=True),
        Command("live-checks", doctor.live_checks, hidden=True),
        Command("catalogue", installation.catalogue, offline=True, hidden=True),
        Command("tools", installation.list_tools, offline=True, hidden=True),
        Command("unwire", installation.unwire, offline=True, hidden=True),
        Command("needs", installation.needs, offline=True, hidden=True),
    ],
    command_groups={
        "config": "Show, check or change settings.",
        "secret": "Keep a value that the config refers to as ${NAME}.",
        "project": "Show which project a folder is, or merge two.",
    },
    stores=stores.STORES,
    stores_are_derived=False,
    migrations=[*tables.MIGRATIONS, *trust.MIGRATIONS, *session_notes.MIGRATIONS],
    checks=doctor.own_checks,
    live_checks=doctor.own_live_checks,
)
