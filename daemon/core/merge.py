"""Replies from hook handlers, and the pure function that merges them."""

from collections.abc import Awaitable, Callable, Sequence
from enum import IntEnum, auto
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from claude_hooks.client.common.hosts import CLAUDE, LABELS
from claude_hooks.daemon.hosts.replies import MAX_CONTEXT_UNITS, Decision, utf16_units


class Order(IntEnum):
    """Earlier sections have first claim on the budget."""

    PROBLEMS = auto()
    DIAGNOSTICS = auto()
    PRIMER = auto()
    PREFERENCES = auto()
    MEMORIES = auto()
    GIT = auto()
    GRAPH = auto()
    OTHER = auto()


class Item(Struct, frozen=True):
    """Given whole or not at all. One with a `key` is given to a session once."""

    text: str
    key: str = ""
    memory: str = ""  # the id of the one that it tells of
    origin: str = ""  # the host in which that was made, which is named to any other
    title: str = ""  # under which the user is told that it was given


class Section(Struct, frozen=True):
    order: Order
    items: Sequence[Item]
    opening: str = ""
    closing: str = ""

    @property
    def text(self) -> str:
        lines = [self.opening, *(item.text for item in self.items), self.closing]
        return "\n".join(filter(None, lines))


class Reply(Struct, frozen=True):
    sections: Sequence[Section] = ()
    notice: str = ""  # for the user, not the model
    decision: Decision | None = None
    new_input: dict[str, Any] | None = None  # the whole input that a tool gets instead
    on_delivered: Callable[[set[str]], Awaitable[None]] | None = None  # gets the keys that fitted
    title: str = ""  # for the session


class Merged(Struct, frozen=True):
    context: str
    keys: set[str]
    sections: list[Section]  # with the items that fitted
    notice: str
    decision: Decision | None
    new_input: dict[str, Any] | None
    title: str


def merge(replies: Sequence[Reply], budget: int, host: str = LABELS[CLAUDE]) -> Merged:
    """`replies` are in registry order, `budget` is in UTF-16 units, and `host` is a label."""
    remaining = min(budget, MAX_CONTEXT_UNITS) + 1  # each line pays for a newline but the last
    fitted: list[Section] = []
    keys: set[str] = set()
    for section in sorted((s for r in replies for s in r.sections), key=lambda s: s.order):
        frame_cost = sum(utf16_units(t) + 1 for t in (section.opening, section.closing) if t)
        kept: list[Item] = []
        for item in (_with_origin(one, host) for one in section.items):
            cost = utf16_units(item.text) + 1 + (0 if kept else frame_cost)
            if cost <= remaining and item.key not in keys:
                remaining -= cost
                kept.append(item)
                if item.key:
                    keys.add(item.key)
        if kept:
            fitted.append(replace(section, items=kept))
    notice = "\n".join(reply.notice for reply in replies if reply.notice)
    decision = _strictest(replies)
    new_input = next((reply.new_input for reply in replies if reply.new_input), None)
    denied = decision and decision.verdict == "deny"
    title = next((reply.title for reply in replies if reply.title), "")
    context = "\n".join(section.text for section in fitted)
    return Merged(context, keys, fitted, notice, decision, None if denied else new_input, title)


def _with_origin(item: Item, host: str) -> Item:
    is_foreign = item.origin not in ("", host)
    return replace(item, text=f"{item.text} (from {item.origin})") if is_foreign else item


def _strictest(replies: Sequence[Reply]) -> Decision | None:
    decisions = [reply.decision for reply in replies if reply.decision]
    winners = [decision for decision in decisions if decision.verdict == "deny"] or decisions
    if not winners:
        return None
    return Decision(winners[0].verdict, "\n".join(dict.fromkeys(one.reason for one in winners)))
