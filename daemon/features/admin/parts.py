"""What the admin feature adds to the daemon."""

from ...claude.events import SessionStart
from ...core.commands import Command
from ...core.feature import Hook, Parts
from ...core.notices import announce_problems
from ...services import session_notes
from ...workspace import project_registry, trust
from . import doctor, health, installation, projects, settings, stores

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
        Command("status", health.status, offline=True),
        Command("doctor", doctor.doctor, offline=True),
        Command("problems", health.list_problems, offline=True),
        Command("problems ack", health.acknowledge),
        Command("jobs", health.list_jobs),
        Command("jobs retry", health.retry_jobs),
        Command("latency", health.latency),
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
        Command("shutdown", health.shutdown, hidden=True),
        Command("ping", health.ping, hidden=True),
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
    migrations=[*project_registry.MIGRATIONS, *trust.MIGRATIONS, *session_notes.MIGRATIONS],
    checks=doctor.own_checks,
    live_checks=doctor.own_live_checks,
)
