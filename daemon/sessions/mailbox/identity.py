"""Which session a command comes from."""

import os

from claude_hooks.client.common.errors import UserError
from claude_hooks.daemon.core.commands import Caller
from claude_hooks.daemon.hosts.known import session_id_in
from claude_hooks.daemon.sessions import presence
from claude_hooks.daemon.sessions.mailbox.addresses import as_alias
from claude_hooks.daemon.sessions.mailbox.records import Box
from claude_hooks.daemon.sessions.mailbox.registry import MailRegistry, Member
from claude_hooks.daemon.workspace.trust import top_of


def session_of(registry: MailRegistry, caller: Caller) -> Member | None:
    given = session_id_in(caller.env)
    if given in registry.members:
        return registry.members[given]
    # An MCP server keeps the id that it was started with, through /clear and /resume.
    processes = {one.process for one in registry.sessions if one.id == given}
    processes = (processes | {presence.process_of(caller.env)}) - {""}
    found = [one for one in registry.members.values() if one.process in processes]
    found = found or [one for one in registry.members.values() if one.folder == _folder(caller)]
    return found[0] if len(found) == 1 else None


def box_of(registry: MailRegistry, caller: Caller, alias: str | None) -> Box:
    """Outside any session, that of the folder's project."""
    if alias is None and (member := session_of(registry, caller)):
        return registry.box_of(member)
    name = as_alias(os.path.basename(_folder(caller)) if alias is None else alias.partition("@")[0])
    if alias is not None and (
        not name or as_alias(alias.partition("@")[2]) not in ("", registry.host)
    ):
        raise UserError(
            "--as takes an alias of this machine; `claude-hooks mail sessions` lists them"
        )
    members = (one for one in registry.members.values() if one.alias == name)
    return Box(name or "session", registry.host, next((one.id for one in members), ""))


def _folder(caller: Caller) -> str:
    return top_of(os.path.realpath(caller.cwd))
