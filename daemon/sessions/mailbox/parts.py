"""What the mailbox adds to the daemon."""

import asyncio

from claude_hooks.daemon.core.commands import Command, Tool
from claude_hooks.daemon.core.feature import Check, Hook, Parts
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts import events
from claude_hooks.daemon.sessions.mailbox import commands, hooks
from claude_hooks.daemon.sessions.mailbox.registry import MailRegistry
from claude_hooks.daemon.sessions.mailbox.store import Mail
from claude_hooks.providers.database import Migration
from claude_hooks.providers.mail import TABLES


async def _live_checks(runtime: Runtime) -> list[Check]:
    registry = runtime.service(MailRegistry)
    done, _ = await asyncio.wait([runtime.spawn(registry.try_to_catch_up())], timeout=3)
    if registry.fault or not done:
        finding = f"{registry.tables.place}: {registry.fault or 'no answer in time'}"
        return [Check("mailbox", finding, "start the server, or correct its dsn")]
    sessions = counted(sum(one.is_open for one in registry.sessions), "open session")
    return [
        Check("mailbox", f"{sessions}; this is {registry.host}; kept in {registry.tables.place}")
    ]


PARTS = Parts(
    hooks=[
        Hook(events.SessionStart, hooks.on_start),
        Hook(events.UserPromptSubmit, hooks.announce),
        Hook(events.PostToolUse, hooks.announce),
        Hook(events.Stop, hooks.nudge),
        Hook(events.SessionEnd, hooks.on_end),
        Hook(events.StatusLine, hooks.show_badge),
    ],
    commands=[
        Command(
            "mail send", commands.send, tool=Tool("mail_send", ("to", "subject", "body"), "adds")
        ),
        Command("mail list", commands.list_mail, tool=Tool("mail_list", ("all", "n"))),
        Command("mail read", commands.read, tool=Tool("mail_read", ("id",))),
        Command("mail ack", commands.acknowledge, tool=Tool("mail_ack", ("id", "note"), "adds")),
        Command(
            "mail edit",
            commands.edit,
            tool=Tool("mail_edit", ("id", "subject", "body"), "destroys"),
        ),
        Command("mail cancel", commands.cancel, tool=Tool("mail_cancel", ("id",), "destroys")),
        Command("mail sent", commands.sent, tool=Tool("mail_sent", ("n",))),
        Command("mail sessions", commands.sessions, tool=Tool("mail_sessions", ())),
        Command("mail name", commands.rename),
    ],
    command_groups={"mail": "Write to other sessions, and read what they wrote."},
    migrations=[Migration("mail", TABLES)],
    stores=[Mail()],
    start=lambda runtime: runtime.service(MailRegistry).start(),
    stop=lambda runtime: runtime.service(MailRegistry).stop(),
    live_checks=_live_checks,
)
