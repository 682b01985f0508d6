"""Telling the user of each new rule, once, with how to undo it."""

import json
from typing import NamedTuple

from claude_hooks.daemon.claude.events import Event, Stop
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.services.framing import counted, one_line
from claude_hooks.daemon.services.memory.kinds import RULE
from claude_hooks.daemon.services.memory.memories import Memories
from claude_hooks.daemon.workspace.projects import GLOBAL, Projects
from claude_hooks.providers.memory.records import Memory

_SHOWN_CHARS = 160


class Notice(NamedTuple):
    session: str = ""  # in which it was said, if that is known
    imported: bool = False


class Notices:
    """They are kept on disk, and mirrored here so that a hook with none to give reads nothing."""

    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self.untold: dict[str, Notice] = {}  # by the rule's id

    async def load(self) -> None:
        rows = await self._database.query("SELECT id, session, imported FROM untold_rules")
        self.untold = {rule: Notice(session, bool(imported)) for rule, session, imported in rows}

    async def prepare(self, rule_id: str, notice: Notice) -> None:
        """Before the rule is stored, so that no crash leaves one untold. Then call `load`."""
        await self._database.query("REPLACE INTO untold_rules VALUES (?, ?, ?)", rule_id, *notice)

    async def mark_told(self, ids: list[str]) -> None:
        self.untold = {rule: one for rule, one in self.untold.items() if rule not in ids}
        query = "DELETE FROM untold_rules WHERE id IN (SELECT value FROM json_each(?))"
        await self._database.query(query, json.dumps(ids))


async def announce(runtime: Runtime, call: Call[Event]) -> Reply | None:
    """Another session tells only when the user turns to it: the rule's own may have ended."""
    notices, event = runtime.service(Notices), call.event
    due = {
        rule: notice
        for rule, notice in notices.untold.items()
        if not isinstance(event, Stop) or notice.session in ("", event.session_id)
    }
    if not due or not call.attended:
        return None
    rules = [one for one in await runtime.service(Memories).store.get([*due]) if one.kind == RULE]
    lines = [await _line(runtime, rule) for rule in rules if not due[rule.id].imported]
    if imported := len(rules) - len(lines):
        lines.append(
            f"claude-hooks: your imported sessions gave {counted(imported, 'rule')}."
            " To see or drop them: claude-hooks rules --all"
        )
    if not lines:
        await notices.mark_told([*due])
        return None
    return Reply(notice="\n".join(lines), on_delivered=lambda _: notices.mark_told([*due]))


async def _line(runtime: Runtime, rule: Memory) -> str:
    is_global = rule.project == GLOBAL
    name = (
        "every project" if is_global else (await runtime.service(Projects).named(rule.project)).name
    )
    said = f'claude-hooks: new rule for {name}: "{one_line(rule.text, _SHOWN_CHARS)}"'
    for old in [old for old in rule.history if old.reason == "superseded"][:1]:
        said += f', in place of "{one_line(old.text, _SHOWN_CHARS // 2)}"'
    return f"{said}. To undo that: claude-hooks rules drop {rule.id}"
