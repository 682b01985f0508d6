"""The admin feature's commands."""

from claude_hooks.daemon.admin.maintenance import (
    doctor,
    installation,
    projects,
    settings,
    status,
)
from claude_hooks.daemon.core.commands import Command

COMMANDS = [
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
    Command("project show", projects.show, reads=True),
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
]
