"""How a feature adds to the status line: a hook on `StatusLine` that returns `segments`."""

import time
from collections.abc import Iterable
from datetime import datetime

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.framing import one_line
from claude_hooks.daemon.core.merge import Item, Order, Reply, Section
from claude_hooks.daemon.hosts.events import StatusLine

TIMELINE = "CLAUDE_HOOKS_TIMELINE"

_RECENT_SECONDS = 3600


def segments(
    call: Call[StatusLine],
    order: Order,
    texts: Iterable[str],
    events: Iterable[tuple[float, str]] = (),
) -> Reply:
    """`events` are for the timeline, and are gone through only if that is wanted."""
    lines = [
        f"{when:020.6f}\t{datetime.fromtimestamp(when):%m-%d %H:%M:%S} {one_line(text, 100)}"
        for when, text in (events if call.env.get(TIMELINE) else ())
        if when > time.time() - _RECENT_SECONDS
    ]
    items = [Item(one_line(text, 60)) for text in texts if text]
    return Reply([Section(order, items)], "\n".join(lines))
