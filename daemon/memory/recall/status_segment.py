"""Memory's part of the status line."""

import time
from collections import deque
from collections.abc import Iterator

from claude_hooks.daemon.core.feature import Call
from claude_hooks.daemon.core.merge import Order, Reply
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.core.serving.status_line import segments
from claude_hooks.daemon.hosts.events import StatusLine
from claude_hooks.daemon.memory.recall.traces import Trace, Traces
from claude_hooks.daemon.memory.store.memories import Memories
from claude_hooks.daemon.memory.text.presentation import counted
from claude_hooks.daemon.turns.signals import TurnSettled


class Captures:
    def __init__(self, _: Runtime) -> None:
        self.recent: deque[tuple[float, str, str, str]] = deque(maxlen=50)


async def note_capture(runtime: Runtime, signal: TurnSettled) -> None:
    turn, recent = signal.turn, runtime.service(Captures).recent
    if turn.memory and turn.answered and all(one[2] != turn.source for one in recent):
        recent.append((time.time(), turn.session, turn.source, turn.memory))


async def show(runtime: Runtime, call: Call[StatusLine]) -> Reply:
    memories, session = runtime.service(Memories), call.event.session_id
    project = await memories.project(call.cwd, call.start_folder, call.env)
    traces = [one for one in runtime.service(Traces).recent if session in ("", one.session)]
    recalled = sum(map(_given, [one for one in traces if not one.agent][-1:]))

    def events() -> Iterator[tuple[float, str]]:
        for one in traces:
            found = counted(_given(one)) if _given(one) else "nothing"
            milliseconds = one.search.milliseconds if one.search else 0
            yield one.time, f"recalled {found} in {milliseconds:.0f} ms"
        for when, whose, _, memory in runtime.service(Captures).recent:
            if session in ("", whose):
                yield when, f"stored the turn as {memory}"

    text = f"mem {memories.store.sizes.get(project.key, 0):,}" + (
        f", {recalled} recalled" if recalled else ""
    )
    return segments(call, Order.MEMORIES, [text], events())


def _given(trace: Trace) -> int:
    return len(trace.memories) - len(trace.rules)
