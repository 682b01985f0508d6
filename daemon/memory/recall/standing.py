"""What every session and subagent starts with: the standing rules, and pinned notes."""

from typing import NamedTuple

from msgspec.structs import replace

from claude_hooks.daemon.core.config import Context
from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.framing import counted
from claude_hooks.daemon.core.merge import Order, Section
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.hosts.events import Event
from claude_hooks.daemon.memory.classifiers.kinds import is_rule_or_suggestion
from claude_hooks.daemon.memory.files.staleness import Staleness
from claude_hooks.daemon.memory.rules.injection import placed, start_sections
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.store.recipient import Recipient
from claude_hooks.daemon.memory.text import presentation
from claude_hooks.providers.memory.records import Filter, Memory

MOST_PINS = 15
_BUDGET_SHARE = 0.5


class Standing(NamedTuple):
    rules: Section | None = None
    pins: Section | None = None
    shared_rules: Section | None = None
    rules_left_out: int = 0

    def sections(self) -> list[Section]:
        """Rules come first, so that no pin takes a rule's room."""
        return [one for one in (self.rules, self.pins, self.shared_rules) if one is not None]

    def counts(self) -> list[str]:
        """For the line that opens a session."""
        named = {"rule": self.rules, "pin": self.pins, "team rule": self.shared_rules}
        counts = [counted(len(one.items), name) for name, one in named.items() if one and one.items]
        if self.rules_left_out:
            counts.append(f"{counted(self.rules_left_out, 'rule')} given only where they apply")
        return counts


async def standing_for(runtime: Runtime, call: Call[Event]) -> Standing:
    recipient = await Recipient.of(runtime, call)
    wanted = replace(recipient.wanted, since=None, kinds=(), tags=())
    found = await runtime.service(Memories).store.standing(wanted)
    rules, shared_rules, left_out = await start_sections(runtime, call, recipient)
    pins = _pins_among(found)[:MOST_PINS]
    budget = int(_BUDGET_SHARE * runtime.config[Context].session_start_chars)
    heading, room = presentation.layout(presentation.STANDING, len(pins), budget, False)
    stale = await runtime.service(Staleness).of(pins, recipient.project, call.env)
    items = [
        placed(presentation.item(one, room, stale=stale.get(one.id)), one, recipient.project)
        for one in pins
        if not recipient.holds(one)
    ]
    pinned = presentation.section(heading, items, Order.PREFERENCES)
    return Standing(rules, pinned, shared_rules, left_out)


async def pins_left_out(runtime: Runtime, project: str) -> list[Memory]:
    memories = runtime.service(Memories)
    keys = (await memories.project_named(project)).recalled_keys
    return _pins_among(await memories.store.standing(Filter(keys)))[MOST_PINS:]


def _pins_among(standing: list[Memory]) -> list[Memory]:
    return [one for one in standing if one.pinned and not is_rule_or_suggestion(one)]
