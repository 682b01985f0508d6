"""Telling the user of a rule for every project. A short paste looks just like typed words."""

from claude_hooks.daemon.claude.events import Event
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.services.framing import one_line
from claude_hooks.daemon.services.memory.memories import Memories

_SHOWN_CHARS = 160


class NewRules:
    def __init__(self, _: Runtime) -> None:
        self.untold: list[str] = []  # ids


async def announce(runtime: Runtime, call: Call[Event]) -> Reply | None:
    new_rules = runtime.service(NewRules)
    if not (ids := list(new_rules.untold)) or not call.attended:
        return None
    lines = [
        f'claude-hooks: every project now has the rule "{one_line(rule.text, _SHOWN_CHARS)}".'
        f" To undo that: claude-hooks memory forget {rule.id}"
        for rule in await runtime.service(Memories).store.get(ids)
    ]

    async def mark_told(_: set[str]) -> None:
        new_rules.untold = [one for one in new_rules.untold if one not in ids]

    if not lines:
        await mark_told(set())
    return Reply(notice="\n".join(lines), on_delivered=mark_told)
