"""What every session starts with: pinned memories and standing preferences."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from ....providers.memory.records import Memory
from ....providers.memory.terms import tokens
from ....providers.memory.text import prompt_and_result
from ...core.config import Context
from ...core.merge import Item, Order, Section
from ...core.runtime import Runtime
from ...services.memory import presentation
from ...services.memory.kinds import holds_other_work, statement_of
from ...services.memory.memories import Memories
from ...services.memory.recipient import Recipient
from ...services.memory.staleness import Staleness

_MOST = 15
_BUDGET_SHARE = 0.6
_ACKNOWLEDGEMENT_CHARS = 200


async def standing_section(
    runtime: Runtime, recipient: Recipient, env: Mapping[str, str]
) -> tuple[Section, bool]:
    """And whether there were more than it holds."""
    store = runtime.service(Memories).store
    wanted = replace(recipient.wanted, since=None)
    found = await store.standing(replace(wanted, kinds=(), tags=()), 2 * _MOST)
    distinct: dict[str, Memory] = {}
    for memory in (one for one in found if one.pinned or wanted.admits(one)):
        distinct.setdefault(" ".join(tokens(_shown(memory).text.casefold())), memory)
    chosen = sorted(list(distinct.values())[:_MOST], key=lambda memory: memory.time, reverse=True)
    budget = int(_BUDGET_SHARE * runtime.config[Context].session_start_chars)
    heading, room = presentation.layout(presentation.STANDING, len(chosen), budget, False)
    pinned = [memory for memory in chosen if memory.pinned]
    stale = await runtime.service(Staleness).of(pinned, recipient.project, env)
    items = [
        _placed(_item(one, room, stale.get(one.id)), recipient.project.inner.get(one.project))
        for one in chosen
        if not recipient.holds(one)
    ]
    fresh = [item for item in items if item.key not in recipient.held]
    return presentation.section(heading, fresh, Order.PREFERENCES), len(distinct) > _MOST


def _placed(item: Item, inner_folder: str | None) -> Item:
    """The rule of one repository below the session's folder does not hold in the others."""
    return replace(item, text=f"{item.text} (only in {inner_folder})") if inner_folder else item


def _shown(memory: Memory) -> Memory:
    whole = memory.kind != "preference" or (memory.pinned and holds_other_work(memory))
    statement = not whole and statement_of(memory)
    return msgspec.structs.replace(memory, text=statement) if statement else memory


def _item(memory: Memory, room: int, stale: str | None) -> Item:
    """A turn that did more than state a preference may still be recalled for the rest."""
    shown = _shown(memory)
    item = presentation.item(shown, room, stale=stale)
    rest = len("".join(prompt_and_result(memory.text) or ())) - len(shown.text)
    hides_work = shown is not memory and (rest > _ACKNOWLEDGEMENT_CHARS or holds_other_work(memory))
    if hides_work or item.text.endswith("…"):
        return replace(item, key=presentation.standing_key(memory.id))
    return item
